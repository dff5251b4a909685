"""Turning the videos, notes and hits that operations name into spans of known sources."""

from collections.abc import Callable
from contextlib import suppress

from video_context.core import clock, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Progress, Span, track_delays
from video_context.edit import boundaries, ops, originals, timeline
from video_context.edit.log import Edit, Step
from video_context.edit.timeline import Source
from video_context.search.results import Hit
from video_context.sources import naming
from video_context.store import annotations
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

LONGEST_SHOWN_SECONDS = 5  # of a hit on screen text, which may stay for minutes
_MARGIN_SECONDS = 0.15  # around a note or a hit
Search = Callable[[str, str | None], list[Hit]]


def step(
    db: Database, notebook: Notebook, edit: Edit, batch: list[ops.Op], search: Search, request: str, hashing: Progress
) -> Step:
    """`hashing` follows the reading of large files, and may give it up: see `originals.until`."""
    sources: dict[str, Source] = {}  # by the name that an operation gave
    resolved = []
    for index, op in enumerate(batch):
        try:
            if isinstance(op, ops.Add):
                op = _spanned(db, notebook, op, search)
                name = op.video_id or ""
                if name not in sources:
                    sources[name] = _source_named(db, edit, name, hashing)
                reason = op.reason and text.clean(op.reason)
                op = op.model_copy(update={"video_id": sources[name].video_id, "reason": reason})
        except VideoContextError as error:
            raise timeline.refusal(index, op, error) from None
        resolved.append(op)
    by_id = {source.video_id: source for source in sources.values()}
    return Step(batch=resolved, sources=list(by_id.values()), request=request)


def _spanned(db: Database, notebook: Notebook, op: ops.Add, search: Search) -> ops.Add:
    if op.note_id:
        if not (note := annotations.note(notebook, op.note_id)):
            raise VideoContextError("INVALID_ARGUMENT", "There is no such note.", "See list_notes.")
        name, span, reason = note.video_id, (note.start, note.end), f"{note.status} note: {note.text}"
    elif op.query:
        if op.hit >= len(hits := search(op.query, op.video_id)):
            raise VideoContextError(
                "INVALID_ARGUMENT", f"The query has {len(hits)} good hits.", "Check it with search_videos."
            )
        name, span, reason = hits[op.hit].video_id, span_of(hits[op.hit]), reason_for(op.query, hits[op.hit])
    elif op.video_id:
        return op
    else:
        raise VideoContextError("INVALID_ARGUMENT", "Give video_id, note_id or query.")
    start, end = boundaries.around_words(db, naming.require(db, name), span, _MARGIN_SECONDS)
    given = op.model_dump(include={"start", "end", "reason"}, exclude_none=True)
    return op.model_copy(
        update={"video_id": name, "start": start, "end": end, "reason": text.shortened(reason, 400), **given}
    )


def span_of(hit: Hit) -> Span:
    longest = hit.timestamp_seconds + LONGEST_SHOWN_SECONDS
    return hit.timestamp_seconds, min(hit.end_seconds, longest) if hit.kind == "screen" else hit.end_seconds


def reason_for(query: str, hit: Hit) -> str:
    return text.shortened(
        text.clean(f"{hit.kind} hit for {query!r} at {clock.stamp(hit.timestamp_seconds)}: {hit.snippet}"), 400
    )


def _source_named(db: Database, edit: Edit, name: str, hashing: Progress) -> Source:
    saved = edit.timeline.sources
    if name in saved and not naming.find(db, name):
        return saved[name]
    video = naming.require(db, name)
    if video.id not in saved or video.source.kind != "local":
        return _source(db, video, hashing)
    # The edit's earlier clips share this source, so it must be the same content, described in the same way.
    known = saved[video.id]
    if known.stamp == video.source.stamp:
        return known
    now = _source(db, video, hashing)
    if known.sha256 and now.sha256:
        same = known.sha256 == now.sha256
    else:
        same = originals.locate(db, known, hashing) == naming.source_path(video)
    if not same:
        detail = f"{video.id} is now another file than the one in this edit. Use it in a new edit."
        raise VideoContextError("INVALID_ARGUMENT", detail)
    return known.model_copy(update={"locator": now.locator, "stamp": now.stamp, "sha256": known.sha256 or now.sha256})


def _source(db: Database, video: Video, hashing: Progress) -> Source:
    from video_context.media import extent, probe

    if video.about.duration is None:
        raise VideoContextError("STAGE_NOT_READY", "Its length is not known yet.", "See get_ingest_status.")
    language = video.transcript.asked_language if video.transcript else None
    source = Source(
        video_id=video.id,
        title=video.about.title,
        locator=video.source.locator,
        link=video.about.link,
        stamp=video.source.stamp,
        sha256=originals.indexed_sha256(db, video.id),
        language=language,
        duration=video.about.duration,
        format=_expected(video),
        audio_tracks=video.transcript.tracks_in_use if video.transcript else None,
        audio_delays=track_delays(video.transcript.audio_tracks) if video.transcript else {},
    )
    path = originals.locate(db, source, hashing)
    if not path:
        return source
    sha256 = source.sha256
    with suppress(originals.OutOfTime):  # Its stamp then stands for it, until an ingest has hashed it.
        sha256 = sha256 or originals.sha256(path, hashing)
    media = probe.probe(path)
    form = probe.presentation(media, language)
    exact_end = extent.ends(media, form.rate, source.duration).whole
    return source.model_copy(update={"sha256": sha256, "format": form, "exact_end": exact_end})


def _expected(video: Video) -> MediaFormat:
    """Of a download. A stream that ingest had no need of may be there all the same."""
    known, usual = video.about.format or MediaFormat(), dict[str, int]()
    if not known.width and not video.screen:
        usual |= {"width": 1280, "height": 720}
    if not known.channels and not (video.transcript and video.transcript.source is None):
        usual |= {"sample_rate": 48_000, "channels": 2}
    return known.model_copy(update=usual)
