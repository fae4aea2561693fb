"""The first process of a trainer pod. It joins the pods into one MPI world and reports how the pod ended."""
