"""One module for each stage. `ingest/stage.py` says what a stage is, and `ingest/registry.py` lists them."""
