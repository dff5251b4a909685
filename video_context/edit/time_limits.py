"""How long one call may wait, in seconds. An MCP client gives it 50, and these leave time for its own work."""

MEASURE_SECONDS = 35  # for a worker to measure levels and word times
HASH_SECONDS = 8  # for hashing large files, after any measuring
EXPORT_HASH_SECONDS = 35  # An export to another editor measures nothing, so it may hash for longer.
TOTAL_WAIT_SECONDS = 45
