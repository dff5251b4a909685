"""The pinned models: their manifest, download, conversion and warm cache, with `setup` and `doctor`."""
