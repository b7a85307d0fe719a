"""Simulated runs, shaped like run 791 unless told otherwise, with their truth.

scenario    what to simulate
options     the command's options to a scenario, and its run
faults      what goes wrong, and the frames and clocks that follow from it
rates       how often each channel fires
showers     hits of many channels at one moment
drift       what the drift chambers record
hits        what the channels record
ragged      rows of words of unequal length
frames      hits to the words of ROC banks and built frames
records     events to EVIO records
layouts     how the frames are dealt to files: stripes, bare banks, a frame builder's file
capture     the layout with a file per stream
windows     the layout with a file per stretch of time
files       writing the files, at once or over time
truth       what the files truly hold
"""

from evio2arrow.simulate.files import write_run
from evio2arrow.simulate.options import Simulated, simulate_run
from evio2arrow.simulate.scenario import Crate, Fault, Scenario
from evio2arrow.simulate.truth import true_calibration, true_hits, true_showers, true_slices

__all__ = [
    "Crate",
    "Fault",
    "Scenario",
    "Simulated",
    "simulate_run",
    "true_calibration",
    "true_hits",
    "true_showers",
    "true_slices",
    "write_run",
]
