"""Background jobs: their kinds, workers, progress and the cluster."""
