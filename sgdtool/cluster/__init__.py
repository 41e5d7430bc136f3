"""Training and evaluation on a Dask cluster. docs/cluster.md has the method."""
