"""Models and outside programs: download, checks and diagnosis."""
