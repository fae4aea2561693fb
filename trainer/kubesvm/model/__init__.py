"""Kernels, the trained model and its file formats."""
