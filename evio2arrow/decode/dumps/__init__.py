"""From frame dumps to rows.

tables    all of these for the dumps of one part:
hits      an EVIO frame as a dump, and back
origin    what a series says of the run that was dumped
arrays    kotekan's arrays as tables, with their `metadata` and `names`
"""
