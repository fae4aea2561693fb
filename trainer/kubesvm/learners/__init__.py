"""Each task, posed as a dual problem, and prediction with the models that result."""
