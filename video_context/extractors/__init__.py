"""Media in, records out. Extractors know nothing of the store, so any machine can run them."""
