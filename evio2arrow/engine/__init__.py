"""DuckDB, and the macros of `sql/`."""
