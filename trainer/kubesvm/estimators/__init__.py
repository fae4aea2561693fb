"""scikit-learn's interface over the learners."""
