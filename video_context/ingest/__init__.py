"""The pipeline, its jobs and its workers."""
