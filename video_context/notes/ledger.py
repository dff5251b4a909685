"""Adding to and reading the ledger of notes and corrections."""

import hashlib
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from video_context.core import clock, limits, results, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Span, Verdict
from video_context.export import files
from video_context.ingest import corrector
from video_context.notes import quotes
from video_context.sources import identity as identities
from video_context.sources import local, naming, urls
from video_context.store import annotations, content, notebook_entries, retained, videos
from video_context.store.annotations import Subject, names_of
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import CitedFrame, Correction, Note
from video_context.store.video_record import Video

_SLACK_SECONDS = 1.0


def about(db: Database, notebook: Notebook, name: str) -> list[Subject]:
    """What a name has been written about, whether or not the library still holds it."""
    path, bare = local.as_path(name), local.unquoted(name)
    names = [text.clean(bare), path.as_uri()]
    if local.exists(path) and path.is_file():
        identity = local.identify(path)
        known = naming.find(db, name, strict=False)
        names.append(known.id if known else identities.known_id(notebook, path, identity) or "")
    elif url := urls.as_url(bare):
        names.append(urls.video_id(url))
    found = [video for each in names if (video := videos.find(db, each))]
    subjects = annotations.named(notebook, names + [each for video in found for each in names_of(video)])
    if not subjects and not found:
        naming.require(db, name)
    return subjects


def _subject(notebook: Notebook, video: Video) -> int:
    retained.record(notebook, video, [])
    return annotations.revise(
        notebook, video.id, video.about.title, video.source.locator, video.about.link, video.source.stamp
    )


def add_note(
    db: Database,
    notebook: Notebook,
    video: Video,
    span: Span,
    claim: str,
    status: Verdict,
    quote: str | None,
    moments: list[float],
    tags: list[str],
    supersedes: str | None,
    look: Callable[[float], results.Frame],
) -> results.AddedNote:
    claim, quote = notebook_entries.clean_lines(claim), text.clean(quote or "") or None
    tags = sorted({tag for tag in (text.clean(each).lstrip("# ") for each in tags) if tag})
    check(video, span, claim, status, quote, moments)
    said = video.transcript if video.transcript and video.transcript.resume_at is None else None
    with db.reading():
        quoted_from = quotes.check_quote(db, video, span, quote) if quote else None
        words = quotes.words_digest(db, video, span) if said else None
    # The id follows from what is said, which makes a retry harmless.
    facts = (video.id, span, claim, status, quote, moments, tags, supersedes, said and said.digest, words)
    note_id = f"note-{hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]}"
    cited = [] if annotations.note(notebook, note_id) else [_saved(notebook, look(moment)) for moment in moments]
    with notebook.writing():
        if fresh := not (written := annotations.note(notebook, note_id)):
            _check_revision(notebook, video, supersedes)
            written = Note(
                id=note_id,
                video_id=video.id,
                start=span[0],
                end=span[1],
                text=claim,
                status=status,
                quote=quote,
                quoted_from=quoted_from,
                frames=cited,
                tags=tags,
                supersedes=supersedes,
                created_at=time.time(),
                source=video.source.locator,
                transcript=said.digest if said else None,
                words=words,
            )
            annotations.add_note(notebook, _subject(notebook, video), written)
    assert written
    return results.AddedNote(**dict(presenter(db, notebook)(written)), created=fresh)


def check(
    video: Video | None, span: Span, claim: str, status: Verdict, quote: str | None, moments: list[float]
) -> None:
    problem, duration = None, (video and video.about.duration) or limits.DURATION_SECONDS
    if not claim:
        problem = "The note has no text."
    elif span[1] < span[0]:
        problem = "end is before start."
    elif span[0] > duration or span[1] > duration + _SLACK_SECONDS:
        problem = f"The span is past the end, which is {clock.stamp(duration)} ({duration:g} s)."
    elif status == "verified" and not (quote or moments):
        problem = "A verified note needs a quote or a frame. Give one, or call it a hypothesis."
    elif any(not span[0] - _SLACK_SECONDS <= moment <= span[1] + _SLACK_SECONDS for moment in moments):
        problem = "Each cited frame must lie between start and end."
    if problem:
        raise VideoContextError("INVALID_ARGUMENT", problem)


def _check_revision(notebook: Notebook, video: Video, supersedes: str | None) -> None:
    if not supersedes:
        return
    earlier = annotations.note(notebook, supersedes)
    if not earlier or earlier.video_id not in [each.video_id for each in annotations.named(notebook, names_of(video))]:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"This video has no note {text.clean(supersedes)[:40]!r}.", "See list_notes."
        )
    if later := annotations.successor(notebook, supersedes):
        raise VideoContextError(
            "REVISION_CONFLICT", f"{later} has already superseded that note.", f"Revise {later} instead."
        )
    for subject in annotations.named(notebook, [earlier.video_id]):  # It may be of the file's earlier content.
        annotations.mark_changed(notebook, subject)


def _saved(notebook: Notebook, frame: results.Frame) -> CitedFrame:
    assert frame.image
    return CitedFrame(seconds=frame.frame_timestamp_seconds, sha256=save_frame(notebook, frame.image))


def save_frame(notebook: Notebook, jpeg: bytes) -> str:
    notebook.setting("identity")  # which makes its folder, and makes it private
    digest = hashlib.sha256(jpeg).hexdigest()
    files.save(annotations.frame_path(notebook, digest), jpeg, durable=True)
    return digest


def presenter(db: Database, notebook: Notebook) -> Callable[[Note], results.Note]:
    @cache
    def subject_of(video_id: str) -> tuple[Subject, bool]:
        subject = next(each for each in annotations.named(notebook, [video_id]))
        return subject, quotes.source_changed(db, subject)

    def present(note: Note) -> results.Note:
        subject, changed = subject_of(note.video_id)
        video, why = videos.find(db, note.video_id), quotes.staleness(db, note, changed)
        status, unchecked = note.status, False
        if note.quote and not why and (holds := quotes.quote_holds(db, video, note)) is not True:
            unchecked = holds is None and annotations.is_imported(notebook, note.id)
            if holds is False:
                why = "Its quote is not said or shown in its span."
                status = "hypothesis" if status == "verified" else status
        link = naming.link(video) if video else _link_without_index(subject, changed)
        return results.Note(
            note_id=note.id,
            video_id=note.video_id,
            title=public_subject(subject).title,
            start_seconds=note.start,
            end_seconds=note.end,
            text=note.text,
            status=status,
            unchecked=unchecked,
            stale=why is not None,
            stale_reason=why,
            quote=note.quote,
            quoted_from=note.quoted_from,
            frames=[
                results.CitedFrame(
                    timestamp_seconds=each.seconds,
                    sha256=each.sha256,
                    path=text.readable(annotations.frame_path(notebook, each.sha256)),
                )
                for each in note.frames
            ],
            tags=note.tags,
            url=link and urls.at(link, note.start),
            supersedes=note.supersedes,
            superseded_by=annotations.successor(notebook, note.id),
            created_at=datetime.fromtimestamp(note.created_at, UTC).isoformat(timespec="seconds"),
        )

    return present


def public_subject(subject: Subject) -> Subject:
    """Without anything in its URL that may be a secret, and without a link that may lead elsewhere."""
    if subject.locator.startswith("file:"):
        return subject._replace(link=urls.linkable(subject.link or ""))
    return subject._replace(
        title=urls.public_title(subject.title, subject.locator),
        locator=urls.public(subject.locator),
        link=urls.public_link(subject.video_id, subject.locator, subject.link),
    )


def _link_without_index(subject: Subject, file_has_changed: bool) -> str | None:
    subject = public_subject(subject)
    if subject.link:
        return subject.link
    if subject.locator.startswith("file:"):
        return None if file_has_changed else text.clean(subject.locator)
    return (
        subject.locator if urls.is_whole(subject.locator, subject.video_id) and urls.linkable(subject.locator) else None
    )


def correct(db: Database, notebook: Notebook, video: Video, correction: Correction) -> int:
    """Records the correction if it changes anything. Returns in how many places."""
    if not video.transcript:
        raise VideoContextError("STAGE_NOT_READY", "There is no transcript to correct yet.", "See get_ingest_status.")
    said = list(content.segments(db, video.key, words=True))
    changes = corrector.apply(said, correction)[1]
    if changes:
        with notebook.writing():
            annotations.add_correction(notebook, _subject(notebook, video), correction)
        return changes
    same = correction.model_dump(exclude={"created_at", "collections"})
    if any(each.model_dump(include=set(same)) == same for each in annotations.corrections(notebook, video.id)):
        return 0
    found = correction.find and quotes.closest(
        db, video, correction.find, (correction.start, correction.end or math.inf)
    )
    hint = f' The closest wording is "{found.text}" in {found.where} at {clock.stamp(found.span[0])}.' if found else ""
    raise VideoContextError("INVALID_ARGUMENT", f"That changes nothing in this part of the transcript.{hint}")


def purge(notebook: Notebook, subjects: list[Subject]) -> int:
    with notebook.writing():
        doomed = {
            frame.sha256 for note in annotations.notes(notebook, [s.key for s in subjects]) for frame in note.frames
        }
        count = sum(annotations.purge(notebook, subject) for subject in subjects)
        doomed -= {frame.sha256 for note in annotations.notes(notebook, None) for frame in note.frames}
    for digest in doomed:
        annotations.frame_path(notebook, digest).unlink(missing_ok=True)
    if notebook.exists():
        notebook.erase_deleted()
    return count
