"""Support vector machine training on a laptop, MPI ranks or Kubernetes."""
