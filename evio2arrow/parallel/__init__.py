"""Where work runs.

workers          how many there are, and the executor for a job
pools            our own threads and processes, which Ctrl-C ends
forks            copies of this process as workers
dask_executor    a Dask client as an executor
dask_task        a call on its way to a Dask worker, and on it
cluster          the Dask cluster that a command names
"""
