"""Duals of the linear kernel, solved through the weights on the features."""
