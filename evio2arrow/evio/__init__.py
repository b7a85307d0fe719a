"""The EVIO format, from bytes to the banks of streaming frames. It knows nothing of the dataset.

words, headers   what the words of banks, and of file and record headers, mean
window           a stretch of a file, and what starts where in it
compression      LZ4 and gzip
packed           a compressed record, whole or damaged
scan, events     record by record, and event by event, to what is `found`
blocks           the records of one event each, and the gaps between them, that a ROC sends
salvage, rebuild bank by bank through a damaged frame, to a well-formed one
tree             frames to ROC banks to payload banks, a level at a time
reader           all of these in turn, for one part of a file
whole            how much of a growing file is whole
names, identify  what a file's name and first bytes say
"""
