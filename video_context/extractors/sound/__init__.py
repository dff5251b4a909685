"""Measurements of the sound."""
