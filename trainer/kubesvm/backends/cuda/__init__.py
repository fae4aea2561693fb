"""The back end on an NVIDIA GPU, and the only user of CuPy."""
