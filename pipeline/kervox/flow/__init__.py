"""Mapping operations over a corpus on Dask. Nothing here knows a particular operation."""
