"""The one door to the data. It fixes the state that is read, knows what that lacks, and says so.

door          from what a user names to a `Source`
source        its inputs, timelines and connection
held, raw     one input's files: in a dataset, or counted from raw bytes into a scratch folder
selection     frames, a stretch of time and crates
timeline/     epochs, copies and gaps
parts         what a selection keeps of each part, and the files with those hits
chosen        the events and findings that it keeps of an input
hit_events    the event of each hit, where frame numbers do not tell
copies        whether a repeated frame holds the same
scratch       files that a query needs and a dataset does not hold
views, lazy   the tables in DuckDB, with the `timeline_views`; in Polars
lacks         what a user must be told without asking
"""
