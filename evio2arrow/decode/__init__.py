"""From banks to the rows of the tables. No I/O.

frames     frame numbers, live streams and the `frames` table
ports      which module is behind each bank, and the `ports` table
payloads   the banks of one module, cut into row groups
fadc250    hit words          dcrb   channel masks
report     findings about many banks at once
tables     all of these for one tree
"""
