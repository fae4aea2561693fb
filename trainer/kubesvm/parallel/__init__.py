"""Ranks: how they talk, which samples each holds and how much of a host each may use."""
