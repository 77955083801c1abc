"""The table of segments, the manifests and shards that hold one, and the zarr store."""
