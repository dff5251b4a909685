"""A local page for browsing, searching and watching the library."""
