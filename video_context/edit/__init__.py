"""Editing by text: timelines, recipes, renders and exports to other editors."""
