"""Cutting by text: timelines, recipes, renders and hand-offs. It reads the index and never writes it."""
