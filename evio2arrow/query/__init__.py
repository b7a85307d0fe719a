"""DuckDB computes; Python only says what to run and on which tables.

macros    the files of `sql/`
engine    a connection, and values as SQL
source    the tables of a dataset, and what raw input must offer in their place
summary   the queries behind `stats`, and their cache
lazy      a table as a Polars LazyFrame
check     the findings behind `check`
output    a query's result to a file
"""
