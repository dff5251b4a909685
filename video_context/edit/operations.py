"""The operations on edits: timelines, recipes, renders and exports to other editors."""

import secrets
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import paging, text
from video_context.core.errors import VideoContextError
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.core.records import Progress, Segment
from video_context.edit import log, originals
from video_context.edit import results as edit_results
from video_context.edit.log import Edit, Step
from video_context.edit.ops import Add, Op
from video_context.ingest import measuring
from video_context.ingest.context import Context
from video_context.jobs import workers
from video_context.search.operations import mentions, search_videos
from video_context.search.results import Hit
from video_context.sources import local, naming
from video_context.store import edits, videos

if TYPE_CHECKING:
    from video_context.edit.cutting import Plan

Recipe = Literal["silences", "fillers", "tighten", "delete_words", "keep_words", "supercut", "captions"]
EditId = Annotated[str, Field(description="From create_edit.")]
Revision = Annotated[int | None, Field(description="Refuse if the edit is no longer at this revision.")]
Key = Annotated[str | None, Field(max_length=200, description="A retry with the same key changes nothing.")]
Output = Annotated[a.Name, Field(description="The path of a new file. Its extension gives the format.")]

# A client gives a call 50 s. These waits leave it time for its own work.
_MEASURE_SECONDS = 35
_HASH_SECONDS = 8  # for large files, after any measuring
_TOTAL_WAIT_SECONDS = 45

# An agent changes an edit many times, so those replies show only its first clips.
_PREVIEW_BYTES = 4000
_PLAN_BYTES = 20_000


@operation("edit", reply_bytes=_PREVIEW_BYTES)
def create_edit(
    context: Context,
    name: Annotated[str, Field(max_length=200, description="What to call it.")] = "Untitled",
    video_ids: Annotated[Sequence[a.Name], Field(description="Start with these videos, whole and in order.")] = (),
    idempotency_key: Key = None,
) -> Paged[edit_results.Edit]:
    """Start an edit: a timeline of clips that can be changed, undone, rendered and exported."""
    edit_id = f"edit-{log.fingerprint(idempotency_key or secrets.token_hex(), name, list(video_ids))[:12]}"
    return log.create(context.notebook, _begun(context, Edit(edit_id, text.clean(name), [], []), video_ids)).described()


@operation("edit", read_only=True, preparation="none")
def get_edit(
    context: Context,
    edit_id: Annotated[str | None, Field(description="Without it, lists the edits.")] = None,
    offset: a.Offset = 0,
) -> Paged[edit_results.Edit | edit_results.Edits]:
    """An edit's revision, format and clips."""
    if edit_id:
        return log.load(context.notebook, edit_id).described(offset)
    known = list(edits.names(context.notebook).items())

    def first(count: int) -> edit_results.Edits:
        shown = known[offset : offset + count]
        return edit_results.Edits(edits=dict(shown), next_offset=paging.next_offset(offset, len(shown), len(known)))

    return Paged(max(0, len(known) - offset), first)


@operation("edit", reply_bytes=_PREVIEW_BYTES)
def apply_edit_ops(
    context: Context,
    edit_id: EditId,
    ops: Annotated[Sequence[Op], Field(min_length=1, max_length=10_000, description="Applied in order.")],
    expected_revision: Revision = None,
    idempotency_key: Key = None,
) -> Paged[edit_results.Edit]:
    """Change an edit. The batch applies whole or not at all, as one undo step. Picture and sound stay linked,
    and the first clip sets the format."""
    edit, request = log.load(context.notebook, edit_id), log.fingerprint([op.model_dump() for op in ops])
    if not edit.has_done(idempotency_key, request):
        edit = log.append(
            context.notebook, edit, _step(context, edit, list(ops), request), idempotency_key, expected_revision
        )
    return edit.described()


@operation("edit", preparation="none", reply_bytes=_PREVIEW_BYTES)
def undo_edit(
    context: Context,
    edit_id: EditId,
    redo: Annotated[bool, Field(description="Redo the last undone step instead.")] = False,
    expected_revision: Revision = None,
    idempotency_key: Key = None,
) -> Paged[edit_results.Edit]:
    """Undo or redo one step of an edit."""
    step = Step(kind="redo" if redo else "undo", request=log.fingerprint(redo))
    return log.append(
        context.notebook, log.load(context.notebook, edit_id), step, idempotency_key, expected_revision
    ).described()


@operation("edit", online=True, reply_bytes=_PLAN_BYTES)
def plan_cuts(
    context: Context,
    edit_id: EditId,
    recipe: Annotated[
        Recipe,
        Field(description="fillers has false starts too; tighten is it and silences; supercut appends every hit."),
    ],
    words: Annotated[
        Sequence[str], Field(max_length=200, description="Quotes to delete or keep, or supercut's query.")
    ] = (),
    apply: Annotated[bool, Field(description="Carry the plan out, as one undo step.")] = False,
    video_id: Annotated[a.Name | None, Field(description="For supercut: only this video.")] = None,
    collection: a.CollectionFilter = None,
    margin_seconds: Annotated[
        float | None, Field(ge=0, le=60, description="Kept on each side of a silence (0.15) or of a hit (1).")
    ] = None,
    expected_revision: Revision = None,
    idempotency_key: Key = None,
    offset: a.Offset = 0,
    wait_seconds: a.Wait = 45,
) -> Paged[edit_results.Plan]:
    """Plan cuts from the transcript and the sound, each with its reason and words. Cuts go where the sound is
    quietest between two words. Read the warnings."""
    edit, request = (
        log.load(context.notebook, edit_id),
        log.fingerprint(recipe, list(words), video_id, collection, margin_seconds),
    )
    if apply and edit.has_done(idempotency_key, request):
        done = edit.keys.index(idempotency_key)
        before = log.load(context.notebook, edit.id, done)
    else:
        edit.expect(expected_revision)
        before = edit
    seconds = min(wait_seconds, _MEASURE_SECONDS)
    plan = _plan(context, before, recipe, list(words), video_id, collection, margin_seconds, seconds)
    step = _step(context, before, plan.batch, request)
    if apply and plan.batch:
        edit = log.append(context.notebook, edit, step, idempotency_key, before.revision)
    return _described(edit, before, before.after(step), plan, apply, offset)


@operation("edit", online=True)
def render_edit(
    context: Context,
    edit_id: EditId,
    output: Annotated[Output, Field(description="A new .mp4, .mov, .mkv, .m4a, .wav, .flac or .mp3 file.")],
    preset: Annotated[a.Preset, Field(description="vertical and square crop the middle.")] = "source",
    captions: Annotated[a.CaptionMode, Field(description="Burnt in, or beside it as .srt.")] = "none",
    wait_seconds: a.Wait = 0,
) -> Paged[edit_results.Render]:
    """Render an edit in the background, and check the result. It never overwrites. Follow it with
    get_render_status."""
    from video_context.edit import render_job

    deadline = time.monotonic() + _TOTAL_WAIT_SECONDS
    edit = log.load(context.notebook, edit_id)
    order = render_job.order_for(edit, local.as_path(output), preset, captions)
    cues = [] if captions == "none" else _cues(context, edit)
    render_id = render_job.submit(context.db, context.settings, edit, order, cues, _hashing(_HASH_SECONDS))
    workers.ensure_workers(context.db)
    return get_render_status(context, render_id, min(wait_seconds, max(0, deadline - time.monotonic())))


@operation("edit", preparation="open")
def get_render_status(
    context: Context,
    render_id: Annotated[str, Field(description="From render_edit.")],
    wait_seconds: a.Wait = 0,
    cancel: Annotated[bool, Field(description="Stop the render, leaving nothing behind.")] = False,
    return_image: Annotated[bool, Field(description="Once it is done, show the contact sheet of its joins.")] = False,
) -> Paged[edit_results.Render]:
    """Follow or cancel a render. Once it is done, gives the check's verdict and the path of its receipt."""
    from video_context.edit import render_job

    if cancel:
        render_job.cancel(context.db, render_id)
    render_job.wait(context.db, text.clean(render_id), wait_seconds)
    return render_job.status(context.db, text.clean(render_id), return_image)


@operation("edit", destructive=True, online=True)
def export_edit(
    context: Context,
    edit_id: EditId,
    output: Annotated[Output, Field(description="A .otio, .fcpxml, .xml (FCP7, for Premiere), .edl or .srt file.")],
    overwrite: Annotated[bool, Field(description="Replace the file if it exists.")] = False,
) -> edit_results.EditExport:
    """Hand an edit to Resolve, Premiere or Final Cut, with notes as markers. Says what the format cannot carry."""
    from video_context.edit import interchange

    edit = log.load(context.notebook, edit_id)
    path = local.as_path(output)
    if path.suffix.lower() == ".srt":
        return interchange.export_captions(edit, path, partial(_cues, context, edit), overwrite)
    return interchange.export(context.db, context.notebook, edit, path, overwrite, _hashing(_MEASURE_SECONDS))


@operation()
def quick_edit(
    context: Context,
    name: str,
    clips: Sequence[a.Name | tuple[a.Name, a.Timestamp, a.Timestamp]] = (),
    recipe: Recipe | None = None,
    words: Sequence[str] = (),
    within: list[a.Name] | None = None,
    collection: a.CollectionFilter = None,
    margin_seconds: float | None = None,
    dry_run: bool = False,
) -> Paged[edit_results.Plan]:
    """An edit of videos, batches or spans with one recipe applied. The same cuts always give the same edit,
    and it takes no other edit's name."""
    before = _begun(context, Edit("", text.clean(name)[:200], [], []), clips)
    plan = _plan(context, before, recipe, list(words), within, collection, margin_seconds, 1)
    after = before.after(_step(context, before, plan.batch, "")) if plan.batch else before
    after = log.under_free_name(context.notebook, after)
    if not dry_run:
        log.create(context.notebook, after)
    return _described(after, before, after, plan, not dry_run, 0)


def _begun(context: Context, edit: Edit, clips: Sequence[str | tuple[str, a.Timestamp, a.Timestamp]]) -> Edit:
    batch: list[Op] = []
    for clip in clips:
        if isinstance(clip, tuple):
            batch.append(Add(op="add", video_id=clip[0], start=clip[1], end=clip[2]))
        else:
            keys = naming.videos_in(context.db, [clip], None) or []
            found = sorted(
                videos.by_keys(context.db, keys).values(), key=lambda video: local.natural_order(video.source.locator)
            )
            batch += [Add(op="add", video_id=video.id) for video in found]
    return edit.after(_step(context, edit, batch, "")) if batch else edit


def _step(context: Context, edit: Edit, batch: list[Op], request: str) -> Step:
    from video_context.edit import resolving

    def search(query: str, video_id: str | None) -> list[Hit]:
        found = search_videos(context, query, video_id, limit=100).whole()
        return [] if found.weak else found.hits

    return resolving.step(context.db, context.notebook, edit, batch, search, request, _hashing(_HASH_SECONDS))


def _measure(context: Context, names: list[str], wanted: list[str], seconds: float) -> None:
    chosen = [naming.require(context.db, name) for name in dict.fromkeys(names)]
    measuring.ensure(context, chosen, wanted, seconds)


def _cues(context: Context, edit: Edit) -> list[Segment]:
    from video_context.edit import boundaries, captions

    if cues := edit.timeline.captions():
        return cues
    _measure(context, [clip.video_id for clip in edit.timeline.clips], ["levels", "words"], _MEASURE_SECONDS)
    return captions.from_speech(edit.timeline, boundaries.by_video(context.db))


def _plan(
    context: Context,
    edit: Edit,
    recipe: Recipe | None,
    words: list[str],
    within: str | list[str] | None,
    collection: str | None,
    margin: float | None,
    seconds: float,
) -> "Plan":
    from video_context.edit import boundaries, captions, cutting, recipes

    db, timeline = context.db, edit.timeline
    needs: list[str] = ["levels", "words"]
    if recipe is None:
        return cutting.Plan()
    if recipe == "supercut":
        query = " ".join(words)
        hits, _ = _every_hit(context, query, within, collection)
        _measure(context, [hit.video_id for hit in hits], needs, seconds)
        hits, warning = _every_hit(context, query, within, collection)  # Measuring has given them their words' times.
        plan = recipes.supercut(db, timeline, query, hits, 1 if margin is None else margin)
        if warning:
            plan.warnings.append(warning)
        return plan
    if not timeline.clips:
        raise VideoContextError("INVALID_ARGUMENT", "The edit is empty.", "Add a clip first.")
    if recipe in ("fillers", "tighten"):
        needs.append("fillers")
    _measure(context, [clip.video_id for clip in timeline.clips], needs, seconds)
    speech_of = boundaries.by_video(db)
    if recipe == "captions":
        return captions.plan(timeline, speech_of)
    if recipe in ("delete_words", "keep_words"):
        recipes.check_quotes(timeline, speech_of, words)
    silences = recipes.silences(recipes.KEPT_SILENCE_SECONDS if margin is None else margin)
    finders: dict[str, list[cutting.Finder]] = {
        "silences": [silences],
        "fillers": [recipes.disfluencies],
        "tighten": [silences, recipes.disfluencies],
        "delete_words": [recipes.deleting(words)],
        "keep_words": [recipes.keeping(words)],
    }
    return cutting.plan(timeline, partial(naming.require, db), speech_of, finders[recipe])


def _every_hit(
    context: Context, query: str, within: str | list[str] | None, collection: str | None
) -> tuple[list[Hit], str | None]:
    """Where the words are said. Failing that, with a warning: where they are shown or noted, or by meaning."""
    exact = mentions(context, query, within, collection).whole().hits
    if said := [hit for hit in exact if hit.kind == "speech"]:
        return said, None
    never_said = f"{text.clean(query)[:200]!r} is never said."
    if exact:
        return exact, f"{never_said} These clips are where it is on screen or in a note."
    found = search_videos(context, query, within, 20, collection).whole()
    if found.weak or not found.hits:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"{never_said} Nothing matches that query well.", "Try it with search_videos."
        )
    good = [hit for hit in found.hits if hit.matched == "both"] or found.hits[:1]
    example = text.shortened(good[0].snippet, 200)
    warning = f"{never_said} These clips match other words, which may mean something else, such as {example!r}."
    return sorted(good, key=lambda hit: (hit.video_id, hit.timestamp_seconds)), warning


def _hashing(seconds: float) -> Progress:
    return originals.until(time.monotonic() + seconds)


def _described(
    edit: Edit, before: Edit, after: Edit, plan: "Plan", applied: bool, offset: int
) -> Paged[edit_results.Plan]:
    old, new = (each.timeline.seconds(each.timeline.length) for each in (before, after))

    def first(count: int) -> edit_results.Plan:
        shown = plan.cuts[offset : offset + count]
        warnings = plan.warnings[:count]
        if count < len(plan.warnings):
            warnings.append(f"And {text.counted(len(plan.warnings) - count, 'more warning')}.")
        return edit_results.Plan(
            edit_id=edit.id,
            revision=edit.revision,
            applied=applied and bool(plan.batch),
            cut_count=len(plan.cuts),
            seconds_saved=round(max(0, old - new), 3),
            duration_seconds=round(new, 3),
            cuts=shown,
            warnings=warnings,
            next_offset=None if applied else paging.next_offset(offset, len(shown), len(plan.cuts)),
        )

    return Paged(max(len(plan.cuts) - offset, len(plan.warnings)), first)
