"""One video: its overview, frames, filmstrip and facts, and its place in the cache."""
