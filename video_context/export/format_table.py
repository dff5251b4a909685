"""The table of transcript formats. It names their writers without importing them, so that listing them stays quick."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple

from video_context.core.errors import VideoContextError

if TYPE_CHECKING:
    from video_context.export.document import Document


class FileFormat(NamedTuple):
    """A format that a transcript can be written in."""

    writer: str  # `module:function` in this package, which takes a Document and returns text or bytes
    word_times: bool = False  # whether it needs the time of each word, which is slower to load
    slides: bool = False  # whether it can show pictures
    binary: bool = False  # If so, it is always delivered as a file.
    other_extensions: tuple[str, ...] = ()


# By name, which is also the file's extension.
FORMATS = {
    "txt": FileFormat("plain:as_txt"),
    "md": FileFormat("prose:as_md", slides=True, other_extensions=("markdown",)),
    "srt": FileFormat("subtitles:as_srt", word_times=True),
    "vtt": FileFormat("subtitles:as_vtt", word_times=True),
    "json": FileFormat("plain:as_json", word_times=True),
    "csv": FileFormat("plain:as_csv"),
    "docx": FileFormat("word_document:as_docx", slides=True, binary=True),
    "html": FileFormat("prose:as_html", slides=True, other_extensions=("htm",)),
}

if TYPE_CHECKING:
    TranscriptFormat = str
else:
    TranscriptFormat = Literal[tuple(FORMATS)]


def render(document: Document, file_format: TranscriptFormat) -> bytes:
    """Return the document as the bytes of a file in that format."""
    written: str | bytes = resolve_name(f"video_context.export.{FORMATS[file_format].writer}")(document)
    return written.encode() if isinstance(written, str) else written


def format_of(path: Path) -> TranscriptFormat:
    """Return the format that a file's extension names. A name without one is plain text."""
    extension = path.suffix[1:].lower() or "txt"
    for name, each in FORMATS.items():
        if extension == name or extension in each.other_extensions:
            return name
    raise VideoContextError(
        "INVALID_ARGUMENT", f"No format is called {extension!r}.", f"Choose from {', '.join(FORMATS)}."
    )
