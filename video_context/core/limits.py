"""Stated limits, set well above real use. docs/reliability.md lists them."""

from video_context.core.errors import VideoContextError

DURATION_SECONDS = 24 * 3600
FRAME_PIXELS = 8192 * 4352  # 8K, in either orientation
CAPTION_BYTES = 100_000_000
QUERY_CHARACTERS = 2000
DOWNLOAD_BYTES = 50_000_000_000
BATCH_VIDEOS = 20_000

# What MCP clients accept in one reply. Timestamps and JSON cost more tokens for each byte than prose does.
REPLY_BYTES = 32_000
IMAGE_SIDE_PIXELS = 2000
IMAGE_BYTES = 700_000  # under 1 MB after base64, with the text beside it


def check(what: str, amount: float, limit: float, advice: str) -> None:
    """Raise LIMIT_EXCEEDED if the amount is over the limit."""
    if amount > limit:
        raise VideoContextError("LIMIT_EXCEEDED", f"{what} is {amount:,.0f}; the limit is {limit:,.0f}.", advice)
