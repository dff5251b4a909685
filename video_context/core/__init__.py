"""What every other package shares: errors, settings, limits, time, text, records, operations and paging."""
