"""A run while it is taken. pipeline/follow.py converts it; here its newest counts become rates and alarms.

watching     the options
loop         poll, count, judge, tell
update       what it yields
monitor      one run: all of the following, step by step
sequence     its recent frames on a timeline: loss, restarts, streams and stripes that stop
boards       a step's counts, by channel and stretch of time
rates        each crate's rate over the last seconds
changes      what turns hot, and the beam; one alarm for one cause
silence      what falls silent
places       crates, boards and channels as one array, and the test for a change
reference    the rates to compare with
screen       an update for a terminal
live_page    the report, written again and again by a process of its own
"""

from evio2arrow.shift.update import Alarm, Update
from evio2arrow.shift.watching import watch_folder

__all__ = ["Alarm", "Update", "watch_folder"]
