"""The coincidence search, in numpy. SQL would sort a whole run at once; here memory holds a stretch of its time.

trigger       the options, and the rule that makes events of hits
channel_map   the channels that take part, with their cuts and calibration
clock         one time axis, on which only frames that may coincide are near each other
hit_groups    the row groups of the hit files, read and cut
time_order    those to spans of time, across parts and stripes
events        the events of a span, and of spans in a row
chance        how many of them noise would give
rows          events and their hits as Arrow
run           all of these for one run
ordered       only the hits in order, for the calibration
"""
