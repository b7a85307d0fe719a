"""Results in the forms that other tools take.

stream_stats            pyevio's StreamStats, and its npz
histograms, root_file   `hist.Hist`, and a ROOT file
frame_hits              hits frame by frame, in order
dump_series             those frames as dumps
"""
