"""From banks or dumps to the rows of the tables. No I/O.

tables          all of these for the trees of one part:
frames          frame numbers, live streams and the `frames` table
ports           which module is behind each bank, and the `ports` table
payloads        the banks of one module, cut into row groups
fadc250, dcrb   hit words; channel masks
report          findings about many banks at once

dump_tables     all of these for the dumps of one part:
hit_dumps       an EVIO frame as a dump, and back
array_dumps     kotekan's arrays as tables, with their `dump_metadata` and `dump_names`
"""
