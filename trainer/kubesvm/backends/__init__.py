"""The state and arithmetic of one shard, behind the seam in `base`."""
