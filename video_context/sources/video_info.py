"""Reading yt-dlp's description of a video, as a site gives it or as an .info.json file holds it."""

import math
import re

from video_context.core import text
from video_context.core.records import Chapter, MediaFormat, Metadata, standard_rate
from video_context.sources import urls
from video_context.sources.ytdlp_adapter import Info

NAME_CHARACTERS = 200  # of a title, a creator or a chapter's title
# Assumed until a download shows the real values.
_USUAL_FRAME_RATE = 30
_USUAL_SAMPLE_RATE = 48_000
_USUAL_CHANNELS = 2


def metadata(info: Info, default_title: str) -> Metadata:
    """Return a video's title, creator, date, link, duration, language and chapters."""
    chapters = [
        Chapter(float(chapter["start_time"]), clean_name(chapter.get("title")) or f"Chapter {number}")
        for number, chapter in enumerate(info.get("chapters") or [], 1)
    ]
    return Metadata(
        title=clean_name(info.get("title")) or default_title,
        creator=clean_name(info.get("uploader") or info.get("channel")),
        published_at=iso_date(info.get("upload_date")),
        link=urls.linkable(str(info.get("webpage_url") or "")),
        duration=info.get("duration"),
        language=text.language_code(info.get("language")),
        chapters=sorted(chapter for chapter in chapters if 0 <= chapter.start < math.inf),
    )


def clean_name(value: object) -> str | None:
    """Return a title or a name as one line of bounded length, or None if it is empty."""
    return text.clean(str(value or ""))[:NAME_CHARACTERS] or None


def iso_date(value: object) -> str | None:
    """Return the date that a value starts with as YYYY-MM-DD, or None if it starts with none."""
    match = re.match(r"(\d{4})-?(\d\d)-?(\d\d)", str(value or ""))
    return "-".join(match.groups()) if match else None


def is_live(info: Info) -> bool:
    """Tell whether a video is a stream that is running or has yet to start."""
    return bool(info.get("is_live")) or info.get("live_status") in ("is_live", "is_upcoming")


def original_language(info: Info) -> str | None:
    """Return the language of the audio that the site ranks first, or None if that is not one language.

    The captions cannot tell, because every dub has captions that are marked as original too.
    """
    streams = [stream for stream in info.get("formats") or [] if stream.get("language")]
    if not streams:
        return None
    best = max(map(_language_preference, streams))
    languages = {text.language_code(stream["language"]) for stream in streams if _language_preference(stream) == best}
    return languages.pop() if len(languages) == 1 else None


def _language_preference(stream: Info) -> float:
    return stream.get("language_preference") or -1


def has_audio_in(info: Info, language: str) -> bool:
    """Tell whether the site offers a stream in that language."""
    return any(text.language_code(stream.get("language")) == language for stream in info.get("formats") or [])


def expected_format(info: Info, max_height: int) -> MediaFormat | None:
    """Return the format that a download will probably have, or None if the site gives no picture size."""
    if not (info.get("width") and info.get("height")):
        return None
    scale = min(1, max_height / min(info["width"], info["height"]))
    return MediaFormat(
        width=round(info["width"] * scale),
        height=round(info["height"] * scale),
        rate=standard_rate(info.get("fps") or _USUAL_FRAME_RATE),
        sample_rate=_USUAL_SAMPLE_RATE,
        channels=_USUAL_CHANNELS,
    )


def single_video(info: Info, url: str) -> Info | None:
    """Return the one video that a URL means, or None if it means a playlist.

    A page of embedded videos means one if it has no other, or if the URL ends in `#item=N`.
    """
    if "entries" not in info:
        return info
    entries = _entries(info)
    if item := urls.ITEM.search(url):
        number = int(item[1])
    elif len(entries) == 1 and not _is_link(entries[0]):
        number = 1
    else:
        return None
    if 0 < number <= len(entries) and "entries" not in entries[number - 1]:
        return entries[number - 1]
    return None


def playlist_urls(info: Info, url: str) -> list[str]:
    """Return a URL for each entry of a playlist. An entry with none of its own gets the page's, with `#item=N`."""
    page = urls.ITEM.sub("", url)
    found = []
    for number, entry in enumerate(_entries(info), 1):
        own_url = entry["url"] if _is_link(entry) else entry.get("webpage_url")
        if own_url and own_url != info.get("webpage_url"):
            found.append(str(own_url))
        else:
            found.append(f"{page}#item={number}")
    return found


def _entries(playlist: Info) -> list[Info]:
    return [entry for entry in playlist["entries"] if entry]


def _is_link(entry: Info) -> bool:
    return entry.get("_type") in ("url", "url_transparent")
