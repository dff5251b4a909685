name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  full:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version-file: .python-version }
      - run: bash .ci/run
  main-job:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv run video-context doctor
      - run: uv run video-context search "certificate expired" examples/demo.mp4
      - run: uv run pytest tests/mcp/test_tools.py tests/search/test_search.py tests/edit/test_timeline.py
