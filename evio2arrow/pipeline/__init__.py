"""Conversion: plan, one pure task per part, commit. And the other ways in which a dataset changes.

inputs, run_numbers      paths and folders to inputs, each with its run
copies, held_copies      inputs that repeat another of the command; or one that the dataset holds
part                     what an input must offer, and how its parts are read and joined
evio_input, dump_input   an EVIO file; a series of frame dumps
schedule                 parts through any executor, in order
writing                  a part's files, and those of the whole input
job, resume              one input, and what earlier attempts left of it
convert, runner          many inputs
follow, rounds           a folder that grows: counted at once, and converted again and again
arrivals, growing, spool its new files; the new records of one; their bytes, kept so as to be read once
raw                      the same rows, with nothing written
merge, remove            inputs from other datasets; inputs taken out
"""
