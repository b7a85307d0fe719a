"""Conversion: plan, one pure task per part, commit.

inputs                   paths and folders to inputs, each with its run
part                     what an input must offer, and what is done with one part of it
evio_input, dump_input   an EVIO file; a series of frame dumps
schedule                 parts through any executor, in order
job, resume              one input, and what earlier attempts left of it
convert, runner          many inputs
raw                      the same rows, with nothing written
"""
