"""Formats for agents and programs: timestamped lines, JSON and CSV."""

import csv
import io
import json
from collections.abc import Iterable, Sequence

from video_context.core import clock, grouping
from video_context.core.records import Chapter, Passage
from video_context.core.segments import joined_pieces
from video_context.export.document import Document

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


def as_txt(document: Document) -> str:
    """Return timestamped paragraphs, under a header of lines that begin with "#"."""
    lines = [f"# {document.title}", *(f"# {name}: {value}" for name, value in document.header())]
    speaker = None
    for part in document.parts(grouping.ENOUGH_WORDS, grouping.MOST_WORDS):
        if isinstance(part, Chapter):
            lines.append(f"# Chapter: {part.title}")
        elif isinstance(part, Passage):
            name = f"{part.speaker}: " if part.speaker and part.speaker != speaker else ""
            lines.append(f"[{clock.stamp(part.start)}] {name}{part.text}")
            speaker = part.speaker
    return "\n".join(lines) + "\n"


def as_json(document: Document) -> str:
    """Return the header, the chapters and the segments with their words' times."""
    segments = [
        {"start": start, "end": end, "text": text, "speaker": speaker}
        | {"words": [{"start": word.start, "end": word.end, "text": word.text} for word in joined_pieces(words)]}
        for start, end, text, speaker, words in document.segments
    ]
    header = document.header()
    whole = {
        "title": document.title,
        **{name.lower(): value for name, value in header if name not in ("Note", "Text")},
        "text_source": dict(header)["Text"],
        "notes": [value for name, value in header if name == "Note"],
        "chapters": [part._asdict() for part in document.parts() if isinstance(part, Chapter)],
        "segments": segments,
    }
    return json.dumps(whole, ensure_ascii=False, separators=(",", ":")) + "\n"


def as_csv(document: Document) -> str:
    """Return one row for each segment."""
    rows = (
        (
            each.start,
            each.end,
            clock.stamp(each.start),
            each.speaker,
            document.video.about.chapter_at(each.start),
            each.text,
        )
        for each in document.segments
    )
    return table(["start_seconds", "end_seconds", "time", "speaker", "chapter", "text"], rows)


def table(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV with the mark that makes Excel read UTF-8, and a quote before text that it would run as a formula."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in row
        )
    return "\ufeff" + out.getvalue()
