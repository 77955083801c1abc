"""Starting or joining a Dask cluster, checking it, and its dashboard page."""
