"""When each frame of a run was taken, and which are lost or there twice. All rates, checks and searches rest on this.

A slice is one stream's data for one frame. An epoch is a stretch of a run in which counter and clock go forward.

rows        the `frames` table, a chunk at a time
pace        the frame period and the stride
order       rows of crates that lag, also across a restart
pieces      rows in which counter and clock keep step
epochs      pieces to epochs, by their clocks and by what they hold
recorded    the epochs and gaps that a skim takes over from its source
repeats     slices that occur again
gaps        frames that do not occur
run         all of these for one run, and a selection of it
verdict     what they add up to: figures and findings
"""
