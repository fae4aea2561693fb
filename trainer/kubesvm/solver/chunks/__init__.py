"""Chunking and the cascade: a dual solved through some of its variables at a time."""
