"""Runs tiles on a Dask cluster whose workers see the same files."""
