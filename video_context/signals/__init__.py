"""Scenes, levels, silences and highlights: media in, plain records out."""
