"""Turning the videos, notes and hits that operations name into spans of known sources."""

from collections.abc import Callable
from pathlib import Path

from video_context import clock, facts, results, text
from video_context.edit import ops, timeline
from video_context.edit.log import Edit, Step
from video_context.edit.timeline import Source
from video_context.errors import VideoContextError
from video_context.records import Format, Span
from video_context.sources import local, naming
from video_context.store import notebook, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video import Video

LONGEST_SHOWN_SECONDS = 5  # of a hit on screen text, which may stay for minutes
Search = Callable[[str, str | None], list[results.Hit]]


def step(db: Database, book: Notebook, edit: Edit, batch: list[ops.Op], search: Search, request: str) -> Step:
    sources: dict[str, Source] = {}
    resolved = []
    for index, op in enumerate(batch):
        try:
            if isinstance(op, ops.Add):
                op = _spanned(db, book, op, search)
                name = op.video_id or ""
                if name not in sources and (naming.find(db, name) or name not in edit.timeline.sources):
                    name = (video := naming.require(db, name)).id
                    sources[name] = sources.get(name) or _source(db, video)
                op = op.model_copy(update={"video_id": name, "reason": op.reason and text.clean(op.reason)})
        except VideoContextError as error:
            raise timeline.refusal(index, op, error) from None
        resolved.append(op)
    return Step(batch=resolved, sources=list(sources.values()), request=request)


def _spanned(db: Database, book: Notebook, op: ops.Add, search: Search) -> ops.Add:
    if op.note_id:
        if not (note := notebook.note(book, op.note_id)):
            raise VideoContextError("INVALID_ARGUMENT", "There is no such note. See list_notes.")
        name, span, reason = note.video_id, (note.start, note.end), f"{note.status} note: {note.text}"
    elif op.query:
        if op.hit >= len(hits := search(op.query, op.video_id)):
            raise VideoContextError(
                "INVALID_ARGUMENT", f"The query has {len(hits)} good hits. Check it with search_videos."
            )
        name, span, reason = hits[op.hit].video_id, span_of(hits[op.hit]), reason_for(op.query, hits[op.hit])
    elif op.video_id:
        return op
    else:
        raise VideoContextError("INVALID_ARGUMENT", "Give video_id, note_id or query.")
    start, end = around_words(db, naming.require(db, name), span, 0.15)
    given = op.model_dump(include={"start", "end", "reason"}, exclude_none=True)
    return op.model_copy(
        update={"video_id": name, "start": start, "end": end, "reason": text.shortened(reason, 400), **given}
    )


def span_of(hit: results.Hit) -> Span:
    longest = hit.timestamp_seconds + LONGEST_SHOWN_SECONDS
    return hit.timestamp_seconds, min(hit.end_seconds, longest) if hit.kind == "screen" else hit.end_seconds


def reason_for(query: str, hit: results.Hit) -> str:
    return text.shortened(
        text.clean(f"{hit.kind} hit for {query!r} at {clock.stamp(hit.timestamp_seconds)}: {hit.snippet}"), 400
    )


def around_words(db: Database, video: Video, span: Span, margin: float) -> Span:
    """Widened by the margin, and then to the middle of the nearest pause between words."""
    duration = video.about.duration or span[1]
    start, end = max(0, span[0] - margin), min(duration, span[1] + margin)
    words = facts.words(db, video, (max(0, start - 3), end + 3), only_timed=True)
    edges = [0.0, *(time for word, _ in words for time in word[:2]), duration]
    pauses = [(low, max(low, high)) for low, high in zip(edges[::2], edges[1::2], strict=True)]

    def settled(time: float, allowed: list[Span]) -> float:
        inner = [(low + (inset := min(0.05, (high - low) / 2)), high - inset) for low, high in allowed]
        return min((min(max(time, low), high) for low, high in inner), key=lambda near: abs(near - time), default=time)

    before, after = [p for p in pauses if p[0] <= span[0] + 0.001], [p for p in pauses if p[1] >= span[1] - 0.001]
    return (start and round(settled(start, before), 3)), (end if end == duration else round(settled(end, after), 3))


def _source(db: Database, video: Video) -> Source:
    from video_context.media import probe

    if video.about.duration is None:
        raise VideoContextError("STAGE_NOT_READY", "Its length is not known yet. See get_ingest_status.")
    language = video.transcript.asked_language if video.transcript else None
    source = Source(
        video_id=video.id,
        title=video.about.title,
        locator=video.source.locator,
        link=video.about.link,
        stamp=video.source.stamp,
        sha256=videos.alias_after(db, video.key, "sha256:"),
        language=language,
        duration=video.about.duration,
        format=_expected(video),
    )
    path = local_file(db, source)
    return source.model_copy(update={"format": probe.presentation(probe.probe(path), language)}) if path else source


def _expected(video: Video) -> Format:
    """Of a download. A stream that ingest had no need of may be there all the same."""
    known, usual = video.about.format or Format(), dict[str, int]()
    if not known.width and not video.screen:
        usual |= {"width": 1280, "height": 720}
    if not known.channels and not (video.transcript and video.transcript.source is None):
        usual |= {"sample_rate": 48_000, "channels": 2}
    return known.model_copy(update=usual)


def local_file(db: Database, source: Source) -> Path | None:
    """Where the source is now, or None for a URL. One that has changed is refused."""
    if not source.locator.startswith("file:"):
        return None
    path, video = local.from_uri(source.locator), videos.find(db, source.video_id)
    if local.stamp(path) == source.stamp:
        return path
    if video and naming.source_state(db, video) == "intact":
        return naming.source_path(video)
    if not local.exists(path):
        raise VideoContextError(
            "FILE_NOT_FOUND", f"{text.readable(path)} is gone. If it was moved, ingest its new path."
        )
    if local.identify(path).name == f"sha256:{source.sha256}":
        return path
    detail = f"{text.readable(path)} has changed since it was indexed. Restore it and ingest it, or make a new edit."
    raise VideoContextError("INVALID_ARGUMENT", detail)
