"""A committee of gain-ratio trees. docs/trees.md describes the method."""
