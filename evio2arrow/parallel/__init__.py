"""Where work runs.

workers          how many there are; threads and processes
dask_executor    a Dask client as an executor
cluster          the Dask cluster that a command names
"""
