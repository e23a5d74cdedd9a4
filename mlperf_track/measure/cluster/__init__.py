"""Jobs on a Dask cluster.

On the client, `executor` turns a session's work into tasks, `dispatch` follows them, and `connection` keeps the
workers supplied. In a Dask worker, `dask_side` takes deliveries and starts one `job_process` for each task.
"""
