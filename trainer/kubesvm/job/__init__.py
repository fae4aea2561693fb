"""A training job: its manifest, its ranks, its run and its report."""
