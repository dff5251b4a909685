"""Reading caption files and tracks."""
