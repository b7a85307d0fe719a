"""DuckDB, and the macros of `sql/`.

connection     a connection that defines views and macros as queries need them, and can be interrupted
macros, text   the files of `sql/`; Python values as SQL
result         a query's rows: as a table, in a file or down a pipe
batch_output   a stream of batches to such a file
tree_output    the same to a ROOT tree
"""
