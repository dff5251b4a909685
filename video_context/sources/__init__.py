"""Where a video comes from, and what names it."""
