"""Questions about a run. DuckDB computes, except where noted; Python says what to run and on which tables.

macros, engine            the files of `sql/`; a connection, and values as SQL
source, lazy              a dataset's tables as views, and as Polars LazyFrames
summary                   the queries behind `stats`, and their cache
check                     the findings behind `check`
channels, channel_files   the state of each channel; cabling and hot-channel lists
coincidences              the software trigger, in numpy over the `time_order` of `hit_groups`
output, batch_output      a query's result, or a stream of batches, to a file
"""
