"""Simulated runs, shaped like run 791 unless told otherwise, with their true hits.

scenario    what to simulate
hits        what the channels record
frames      hits to the words of frames
files       frames to records and files
"""

from evio2arrow.simulate.files import true_hits, write_run
from evio2arrow.simulate.scenario import Crate, Scenario

__all__ = ["Crate", "Scenario", "true_hits", "write_run"]
