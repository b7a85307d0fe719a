"""Each channel's time offset, from the data alone.

sample    ever more of the run's hits, in bounded memory
peaks     peaks in the time differences between groups of channels
groups    which channels fire together, and roughly how far apart
fit       a group's offsets to a fraction of a sample, with their uncertainties
offsets   these in a row, until enough is read; the result
"""

from evio2arrow.analysis.calibration.offsets import Offsets, find_offsets

__all__ = ["Offsets", "find_offsets"]
