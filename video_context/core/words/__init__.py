"""Matching words: index terms, phrases, and the other written forms of numbers and Chinese characters."""
