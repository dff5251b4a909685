"""What the tests and the benchmarks share: generated media, an MCP client and scorers."""
