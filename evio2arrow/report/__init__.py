"""What people look at.

terminal           statistics and findings as text
choice, numbers    what a chart is about, and its numbers from the macros
charts/, figures   each chart, defined once; by name and as PNG
overview           the figures and tables that the page and a notebook share
page, vega         the report as one HTML file, from assets/
notebook           the display of a dataset and of its statistics
"""
