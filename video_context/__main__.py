"""Where the two programs start."""

import gc
import sys


def main(words: list[str] | None = None) -> None:
    """Run the `video-context` command."""
    gc.disable()  # Imports make no garbage, and looking for it would be a third of the start-up time.
    from video_context.cli.main import main as commands

    if "serve" in (words or sys.argv[1:])[:2]:
        import video_context.mcp.server  # noqa: F401
    gc.freeze()
    gc.enable()
    commands(words, prog_name="video-context")


def serve_by_default() -> None:
    """Run `video-context-mcp`, which is the same command, and serves MCP if it is given no arguments."""
    main(None if sys.argv[1:] else ["serve"])


if __name__ == "__main__":
    main()
