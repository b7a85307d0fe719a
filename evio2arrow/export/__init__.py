"""Results in the forms that other tools take.

stream_stats              pyevio's StreamStats, and its npz
histograms, root_file     `hist.Hist`, and a ROOT file
banks                     an input's chosen events, read back as banks
frame_order, frame_hits   frames in the order of time; with their hits
dump_series, dump_origin  those frames as dumps, and what the first says of their run
skim, skim_events         a selection, or the frames that events touch, written as:
skim_commit, skim_input, skim_part, skim_ports   a dataset
skim_evio, skim_raw       EVIO, from the raw files
"""
