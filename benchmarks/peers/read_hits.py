"""Decode every hit of a file with pyevio, in one process, and count them.

python read_hits.py FILE
"""

import sys

from convert import RECORDS_PER_BATCH, decode
from pyevio import EvioFile

with EvioFile(sys.argv[1]) as file:
    records = range(file.record_count)
    print(sum(len(decode(file, records[start : start + RECORDS_PER_BATCH])) for start in records[::RECORDS_PER_BATCH]))
