"""The Kubernetes operator for SVMTrainingJob."""
