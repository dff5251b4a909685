"""The user's cookie file, which is read and never written."""

import io
from pathlib import Path

from video_context.errors import VideoContextError


def private_copy(path: Path | None) -> io.StringIO | None:
    """In memory, because yt-dlp rewrites the file that it is given. Its errors would quote the cookies."""
    if path is None:
        return None
    advice = "Export cookies in Netscape format, or unset YTDLP_COOKIES_FILE."
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise VideoContextError(
            "NEEDS_COOKIES", f"The cookie file cannot be read: {error.strerror}. {advice}"
        ) from None
    rows = [line.split("\t") for line in lines]
    cookies = ["\t".join(row) for row in rows if len(row) == 7 and row[4].replace(".", "").lstrip("-").isdigit()]
    if not cookies:
        raise VideoContextError("NEEDS_COOKIES", f"The cookie file holds no cookies. {advice}")
    return io.StringIO("\n".join(["# Netscape HTTP Cookie File", *cookies, ""]))
