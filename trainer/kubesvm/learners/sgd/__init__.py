"""Stochastic gradient descent, on the features themselves or on kernel values with a few landmarks."""
