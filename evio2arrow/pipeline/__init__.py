"""Conversion: plan, one pure task per part, commit.

inputs       paths and folders to inputs, each with its run
part         what an input must offer, and what is done with one part of it
evio_input   an EVIO file          dump_input   a series of frame dumps
schedule     parts through any executor, in order
job          one input: what can be kept, and the commit
convert      many inputs
raw          the same rows, with nothing written
cluster      a Dask cluster as the executor
"""
