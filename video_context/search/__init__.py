"""Passages, queries, embeddings and ranking."""
