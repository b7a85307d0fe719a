"""Questions about a run. DuckDB computes, except where noted; Python says what to run.

stats, check, info   the queries behind these commands
channels             the state of each channel
channel_files        cabling, hot-channel lists and calibrations, from their `channel_text` and `channel_table`
coincidences         the software trigger: what `search/` finds in numpy, as a table or in files
calibration/         each channel's time offset, found in numpy from the data alone
choice, spectra      the place that a histogram is about; charge and time in bins of any width
exclusion            the channels that a search leaves out
runs                 one row for each run
"""
