"""What people and agents write about videos. It reads the index and never writes it."""
