"""Where a video comes from: files, their sidecars and URLs, and how a video is identified."""
