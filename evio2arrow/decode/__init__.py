"""From banks or dumps to the rows of the tables. No I/O.

tables                  all of these for the trees of one part:
traits, clocks          what is known of each crate; how its clock runs
frames                  frame numbers, live streams and the `frames` table
ports                   which module is behind each bank, and the `ports` table
payloads                the banks of one module, cut into row groups
fadc250, dcrb           hit words; channel masks
hits                    the `hits` table, once the words have passed:
byte_order, false_hits  which way they are to be read; which cannot be hits
counts                  `scalers`, `spectra` and `dcrb_occupancy`
report                  findings about many banks at once

dumps/                  the same from the dumps of one part
"""
