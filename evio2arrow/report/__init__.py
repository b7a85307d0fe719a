"""What people look at.

overview           figures, tables and places as text, for all of the below
terminal, tables   statistics, findings and rows in a terminal; tables that fit it
run_list           the rows of `runs` in a terminal
numbers, charts/   the charts' numbers from the macros; each chart, defined once
figures, plots     the charts with their titles; as methods of a run's statistics
writing            a report from start to end
page, trends       what the report of one run holds, and that of several
entry              the top of a page: its state, reasons and worst crates
html               a page as one file, from assets/
vega, vega_job     Vega's script and PNGs, from a process of their own
notebook           the display of a dataset and of its statistics
"""
