"""Questions about a run. DuckDB computes, except where noted; Python says what to run.

stats, check, info   the queries behind these commands
channels             the state of each channel
channel_files        cabling, hot-channel lists and calibrations, from their `channel_text` and `channel_table`
coincidences         the software trigger, in numpy over the `time_order` of `hit_groups`
"""
