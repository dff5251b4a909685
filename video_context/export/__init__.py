"""Transcripts as replies and as files. `format_table.py` lists the formats."""
