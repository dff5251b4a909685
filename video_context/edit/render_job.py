"""A render as a job: queueing it, following it and cancelling it."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from video_context.core import paths, text
from video_context.core.arguments import CaptionMode, Preset
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.records import Progress, Segment
from video_context.core.settings import Settings
from video_context.edit import edit_log, originals, outputs
from video_context.edit import results as edit_results
from video_context.edit.edit_log import Edit
from video_context.edit.outputs import RenderOrder
from video_context.export import files, subtitles
from video_context.jobs import payloads, workers
from video_context.jobs.payloads import Caller, Payload
from video_context.jobs.runner import RunningJob
from video_context.sources import urls
from video_context.store import job_queue, quota
from video_context.store.database import Database

_CANCELLED = VideoContextError("RENDER_FAILED", "The render was cancelled, and nothing was written.")


class RenderPayload(Payload):
    """Render one revision of an edit to one file."""

    kind = "render"
    retry_hint = "Render again."
    error_code = "RENDER_FAILED"

    order: RenderOrder


def order_for(edit: Edit, output: Path, preset: Preset, captions: CaptionMode) -> RenderOrder:
    """Return what is to be rendered, or refuse what cannot be."""
    suffix = output.suffix.lower()
    from video_context.media import writing

    if suffix not in writing.CONTAINERS:
        raise VideoContextError("INVALID_ARGUMENT", f"The output must end in one of {', '.join(writing.CONTAINERS)}.")
    used = edit.timeline.used_sources
    if suffix in writing.SOUND_CODECS or not any(source.format.width for source in used):
        preset = "audio"
    if not used or (preset == "audio" and (captions == "burn" or not any(source.format.channels for source in used))):
        raise VideoContextError(
            "INVALID_ARGUMENT", "The edit is empty, or has no sound to render or picture to draw captions on."
        )
    return RenderOrder(
        edit_id=edit.id,
        revision=edit.revision,
        output=output.as_uri(),
        preset=preset,
        captions=captions,
        captions_file=outputs.captions_path(output, edit.id).as_uri() if captions == "beside" else None,
        attempt=secrets.token_hex(8),
    )


def submit(
    db: Database, settings: Settings, edit: Edit, order: RenderOrder, cues: list[Segment], hashing: Progress
) -> str:
    """Queue a render, and return its id. The same render of the same edit to the same place is not done twice."""
    from video_context.edit.renderer import CUES_FILE, remote_sources

    render_id = f"render-{edit_log.fingerprint(edit.digest, order.output, order.preset, order.captions, cues)}"
    for source in edit.timeline.used_sources:
        with suppress(originals.OutOfTime):  # The worker has the time.
            originals.locate(db, source, hashing)
    with db.writing():
        if job_queue.is_under_way(db, render_id):
            return render_id
        receipt = outputs.own_receipt(order, render_id)
        finished = receipt and paths.size_and_time(paths.stamp(order.path)) == receipt["output"]["stamp"]
        if not finished:
            outputs.check_free(order, render_id)
            others = job_queue.active_of_kind(db, RenderPayload.kind)
            if any(RenderPayload.from_job(other).order.output == order.output for other in others):
                raise VideoContextError(
                    "INVALID_ARGUMENT", "Another render is writing that file.", "Choose another name."
                )
        if earlier := job_queue.find(db, render_id, RenderPayload.kind):
            _remove_staging(RenderPayload.from_job(earlier).order)  # which a worker that was killed has left
        job = payloads.enqueue(db, render_id, RenderPayload(order=order), Caller(settings))
        if finished:
            if order.subtitles:
                outputs.save_unless_there(order.subtitles, subtitles.srt(cues).encode())
            job_queue.finish(db, job, "done", None)
        else:
            payloads.save_sources(
                db, job, [urls.to_fetch(source.video_id, source.locator) for source in remote_sources(edit)]
            )
            files.save(quota.work_folder(db, job) / CUES_FILE, json.dumps([cue[:3] for cue in cues]).encode())
    return render_id


def _remove_staging(order: RenderOrder) -> None:
    with suppress(OSError):
        order.staging.unlink()


def _job(db: Database, render_id: str) -> job_queue.Job:
    job = job_queue.find(db, render_id, RenderPayload.kind)
    if not job:
        raise VideoContextError("INVALID_ARGUMENT", "There is no such render.", "Use the id that render_edit returns.")
    return job


def cancel(db: Database, render_id: str) -> None:
    """Stop a render, unless it has ended."""
    job_queue.finish(db, _job(db, render_id).id, "cancelled", _CANCELLED)


def wait(db: Database, render_id: str, seconds: float) -> None:
    """Wait until a render has ended, for at most that long."""
    workers.wait_until(db, lambda: not _job(db, render_id).active, seconds)


def status(db: Database, render_id: str, with_image: bool) -> Paged[edit_results.Render]:
    """Say how far a render has come and, once it is done, what its check found."""
    job = _job(db, render_id)
    order = RenderPayload.from_job(job).order
    state = edit_results.Render(
        render_id=render_id,
        edit_id=order.edit_id,
        stage=job.activity if job.active else job.state,
        progress_pct=int(100 * job.progress),
        running=job.active,
        output=text.readable(order.path),
        error=job.error,
    )
    if job.error and job.error.code == "INGEST_INTERRUPTED":
        _remove_staging(order)
    if job.state == "done" and (receipt := outputs.own_receipt(order, render_id)):
        state.check = edit_results.RenderCheck.model_validate(receipt["check"])
        state.duration_seconds = receipt["duration_seconds"]
        state.receipt = text.readable(order.receipt)
        state.captions = text.readable(order.subtitles) if order.subtitles else None
        if order.sheet.exists():
            state.contact_sheet = text.readable(order.sheet)
            state.image = order.sheet.read_bytes() if with_image else None
    check = state.check

    def first(count: int) -> edit_results.Render:
        if not check:
            return state
        return state.model_copy(update={"check": check.model_copy(update={"problems": check.problems[:count]})})

    return Paged(len(check.problems) if check else 0, first)


def run(running: RunningJob, payload: RenderPayload) -> None:
    """Do a render job, in a worker."""
    from video_context.edit.renderer import Renderer

    order = payload.order
    try:
        edit = edit_log.load(running.notebook, order.edit_id, order.revision)
        Renderer(running.db, running.job, order, running.settings, running.reporter, edit).run()
    finally:
        _remove_staging(order)
