"""Transcripts and mentions as pages and files. It reads the index and never changes it."""
