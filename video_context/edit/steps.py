"""Building the steps of an edit, in which the videos, notes and hits that operations name become spans of sources."""

from collections.abc import Sequence
from contextlib import suppress

from video_context.core import clock, text
from video_context.core.arguments import Timestamp
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Progress, Span, track_delays
from video_context.edit import edit_log, originals, time_limits, timeline, timeline_ops, word_boundaries
from video_context.edit.edit_log import Edit, Step
from video_context.edit.timeline import EditSource
from video_context.ingest.context import Context
from video_context.search.operations import search_videos
from video_context.search.results import Hit
from video_context.sources import local, naming
from video_context.store import annotations, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_LONGEST_SCREEN_HIT_SECONDS = 5  # of a hit on screen text, which may stay for minutes
_MARGIN_SECONDS = 0.15  # around a note or a hit
_REASON_CHARACTERS = 400
_MOST_HITS = 100  # among which an `add` can choose

VideoOrSpan = str | tuple[str, Timestamp, Timestamp]


def start_edit(context: Context, edit_id: str, name: str, clips: Sequence[VideoOrSpan]) -> Edit:
    """Return a new, unsaved edit of those clips. A batch stands for its videos, in the order of their file names."""
    batch: list[timeline_ops.Op] = []
    for clip in clips:
        if isinstance(clip, tuple):
            video_id, start, end = clip
            batch.append(timeline_ops.Add(op="add", video_id=video_id, start=start, end=end))
        else:
            keys = naming.videos_in(context.db, [clip], None) or []
            found = videos.by_keys(context.db, keys).values()
            for video in sorted(found, key=lambda video: local.natural_order(video.source.locator)):
                batch.append(timeline_ops.Add(op="add", video_id=video.id))
    edit = Edit(edit_id, name, [], [])
    return edit.after(build_step(context, edit, batch)) if batch else edit


def apply_batch(
    context: Context, edit: Edit, batch: list[timeline_ops.Op], key: str | None, expected_revision: int | None
) -> Edit:
    """Save the operations as one step, and return the edit after it. A retry with the same key changes nothing."""
    request = edit_log.fingerprint([op.model_dump() for op in batch])
    if edit.has_applied(key, request):
        return edit
    return edit_log.append(context.notebook, edit, build_step(context, edit, batch, request), key, expected_revision)


def build_step(context: Context, edit: Edit, batch: list[timeline_ops.Op], request: str = "") -> Step:
    """Return a step in which every `add` names a span of a source, and which describes those sources."""
    hashing = originals.stop_hashing_after(time_limits.HASH_SECONDS)
    sources: dict[str, EditSource] = {}  # by the name that an operation gave
    resolved = []
    for index, op in enumerate(batch):
        try:
            if isinstance(op, timeline_ops.Add):
                op = _with_span(context, op)
                name = op.video_id or ""
                if name not in sources:
                    sources[name] = _source_named(context.db, edit, name, hashing)
                reason = op.reason and text.clean(op.reason)
                op = op.model_copy(update={"video_id": sources[name].video_id, "reason": reason})
        except VideoContextError as error:
            raise timeline.op_error(batch, index, error) from None
        resolved.append(op)
    by_id = {source.video_id: source for source in sources.values()}
    return Step(batch=resolved, sources=list(by_id.values()), request=request)


def _with_span(context: Context, op: timeline_ops.Add) -> timeline_ops.Add:
    """Return the operation with the video, span and reason of its note or hit, where it does not give its own."""
    if op.note_id:
        note = annotations.note(context.notebook, op.note_id)
        if not note:
            raise VideoContextError("INVALID_ARGUMENT", "There is no such note.", "See list_notes.")
        video_id = note.video_id
        span = note.start, note.end
        reason = f"{note.status} note: {note.text}"
    elif op.query:
        hit = _nth_hit(context, op.query, op.video_id, op.hit)
        video_id = hit.video_id
        span = hit_span(hit)
        reason = hit_reason(op.query, hit)
    elif op.video_id:
        return op
    else:
        raise VideoContextError("INVALID_ARGUMENT", "Give video_id, note_id or query.")
    start, end = word_boundaries.around_words(context.db, naming.require(context.db, video_id), span, _MARGIN_SECONDS)
    found = {"video_id": video_id, "start": start, "end": end, "reason": text.shortened(reason, _REASON_CHARACTERS)}
    given = op.model_dump(include={"start", "end", "reason"}, exclude_none=True)
    return op.model_copy(update=found | given)


def _nth_hit(context: Context, query: str, video_id: str | None, number: int) -> Hit:
    found = search_videos(context, query, video_id, limit=_MOST_HITS).whole()
    hits = [] if found.weak else found.hits
    if number >= len(hits):
        raise VideoContextError(
            "INVALID_ARGUMENT", f"The query has {len(hits)} good hits.", "Check it with search_videos."
        )
    return hits[number]


def hit_span(hit: Hit) -> Span:
    """Return the span of the source that a clip of this hit should hold."""
    if hit.kind == "screen":
        return hit.timestamp_seconds, min(hit.end_seconds, hit.timestamp_seconds + _LONGEST_SCREEN_HIT_SECONDS)
    return hit.timestamp_seconds, hit.end_seconds


def hit_reason(query: str, hit: Hit) -> str:
    """Return the reason that a clip of this hit records."""
    reason = f"{hit.kind} hit for {query!r} at {clock.stamp(hit.timestamp_seconds)}: {hit.snippet}"
    return text.shortened(text.clean(reason), _REASON_CHARACTERS)


def _source_named(db: Database, edit: Edit, name: str, hashing: Progress) -> EditSource:
    """Return the source that a name stands for, as the edit already describes it if it does."""
    saved = edit.timeline.sources
    if name in saved and not naming.find(db, name):
        return saved[name]
    video = naming.require(db, name)
    if video.id not in saved or video.source.kind != "local":
        return _describe_source(db, video, hashing)
    # The edit's earlier clips share this source, so it must be the same content, described in the same way.
    known = saved[video.id]
    if known.stamp == video.source.stamp:
        return known
    now = _describe_source(db, video, hashing)
    if known.sha256 and now.sha256:
        same = known.sha256 == now.sha256
    else:
        same = originals.locate(db, known, hashing) == naming.source_path(video)
    if not same:
        problem = f"{video.id} is now another file than the one in this edit."
        raise VideoContextError("INVALID_ARGUMENT", problem, "Use it in a new edit.")
    return known.model_copy(update={"locator": now.locator, "stamp": now.stamp, "sha256": known.sha256 or now.sha256})


def _describe_source(db: Database, video: Video, hashing: Progress) -> EditSource:
    from video_context.media import extent, probe

    if video.about.duration is None:
        raise VideoContextError("STAGE_NOT_READY", "Its length is not known yet.", "See get_ingest_status.")
    language = video.transcript.asked_language if video.transcript else None
    source = EditSource(
        video_id=video.id,
        title=video.about.title,
        locator=video.source.locator,
        link=video.about.link,
        stamp=video.source.stamp,
        sha256=originals.indexed_sha256(db, video.id),
        language=language,
        duration=video.about.duration,
        format=_expected_format(video),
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
    media_format = probe.presentation(media, language)
    exact_end = extent.ends(media, media_format.rate, source.duration).whole
    return source.model_copy(update={"sha256": sha256, "format": media_format, "exact_end": exact_end})


def _expected_format(video: Video) -> MediaFormat:
    """Guess the format of a URL's download. A stream that ingest had no need of may be there all the same."""
    known = video.about.format or MediaFormat()
    usual: dict[str, int] = {}
    if not known.width and not video.screen:
        usual |= {"width": 1280, "height": 720}
    if not known.channels and not (video.transcript and video.transcript.source is None):
        usual |= {"sample_rate": 48_000, "channels": 2}
    return known.model_copy(update=usual)
