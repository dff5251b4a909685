"""A render as a job: queueing it, following it and cancelling it."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from video_context.core import paths, text
from video_context.core.arguments import CaptionMode, Preset
from video_context.core.errors import VideoContextError, as_coded
from video_context.core.paging import Paged
from video_context.core.records import Progress, Segment
from video_context.core.results import Failure
from video_context.core.settings import Settings
from video_context.edit import log, originals, outputs
from video_context.edit import results as edit_results
from video_context.edit.log import Edit
from video_context.edit.outputs import Order
from video_context.edit.renderer import CUES_FILE, Renderer, remote_sources
from video_context.export import files, subtitles
from video_context.ingest.request import Request, save_sources
from video_context.jobs.reporter import Cancelled, Reporter
from video_context.media import writing
from video_context.sources import urls
from video_context.store import job_queue, quota
from video_context.store.database import Database
from video_context.store.notebook import Notebook

_CANCELLED = VideoContextError("RENDER_FAILED", "The render was cancelled, and nothing was written.")


def order_for(edit: Edit, output: Path, preset: Preset, captions: CaptionMode) -> Order:
    """What is to be rendered. Refuses what cannot be."""
    suffix = output.suffix.lower()
    if suffix not in writing.CONTAINERS:
        raise VideoContextError("INVALID_ARGUMENT", f"The output must end in one of {', '.join(writing.CONTAINERS)}.")
    used = edit.timeline.used_sources
    if suffix in writing.SOUND_CODECS or not any(source.format.width for source in used):
        preset = "audio"
    if not used or (preset == "audio" and (captions == "burn" or not any(source.format.channels for source in used))):
        raise VideoContextError(
            "INVALID_ARGUMENT", "The edit is empty, or has no sound to render or picture to draw captions on."
        )
    return Order(
        edit_id=edit.id,
        revision=edit.revision,
        output=output.as_uri(),
        preset=preset,
        captions=captions,
        captions_file=outputs.captions_path(output, edit.id).as_uri() if captions == "beside" else None,
        attempt=secrets.token_hex(8),
    )


def submit(db: Database, settings: Settings, edit: Edit, order: Order, cues: list[Segment], hashing: Progress) -> str:
    """The same render of the same edit to the same place is not done twice."""
    render_id = job_queue.RENDER_PREFIX + log.fingerprint(edit.digest, order.output, order.preset, order.captions, cues)
    for source in edit.timeline.used_sources:
        with suppress(originals.OutOfTime):  # The worker has the time.
            originals.locate(db, source, hashing)
    request = Request(render=order.model_dump(), settings=dict(settings)).encoded()
    with db.writing():
        if job_queue.is_under_way(db, render_id):
            return render_id
        receipt = outputs.own_receipt(order, render_id)
        finished = receipt and paths.size_and_time(paths.stamp(order.path)) == receipt["output"]["stamp"]
        if not finished:
            outputs.check_free(order, render_id)
            if any(
                job.startswith(job_queue.RENDER_PREFIX) and _order(db, job).output == order.output
                for job in job_queue.active(db)
            ):
                raise VideoContextError(
                    "INVALID_ARGUMENT", "Another render is writing that file.", "Choose another name."
                )
        if job_queue.of(db, render_id):
            _remove_staging(_order(db, render_id))  # which a worker that was killed has left
        job = job_queue.enqueue(db, render_id, request, False, None)
        if finished:
            if order.subtitles:
                outputs.save_unless_there(order.subtitles, subtitles.srt(cues).encode())
            job_queue.finish(db, job, "done", None)
        else:
            save_sources(db, job, [urls.to_fetch(source.video_id, source.locator) for source in remote_sources(edit)])
            files.save(quota.work_folder(db, job) / CUES_FILE, json.dumps([cue[:3] for cue in cues]).encode())
    return render_id


def _remove_staging(order: Order) -> None:
    with suppress(OSError):
        order.staging.unlink()


def _order(db: Database, render_id: str) -> Order:
    if not render_id.startswith(job_queue.RENDER_PREFIX) or not (job := job_queue.of(db, render_id)):
        raise VideoContextError("INVALID_ARGUMENT", "There is no such render. render_edit returns its id.")
    return Order.model_validate(Request.decoded(job.request).render)


def cancel(db: Database, render_id: str) -> None:
    _order(db, render_id)
    job_queue.stop(db, render_id, _CANCELLED)


def status(db: Database, render_id: str, with_image: bool) -> Paged[edit_results.Render]:
    order, job = _order(db, render_id), job_queue.of(db, render_id)
    assert job
    error = job.error_code and Failure(
        code=job.error_code, detail=(job.error_detail or "").replace("Ingest again to resume", "Render again")
    )
    state = edit_results.Render(
        render_id=render_id,
        edit_id=order.edit_id,
        stage="cancelled" if job.error_detail == _CANCELLED.detail else job.stage,
        progress_pct=int(100 * job.progress),
        running=job.active,
        output=text.readable(order.path),
        error=error or None,
    )
    if job.error_code == "INGEST_INTERRUPTED":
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


def run(db: Database, job: job_queue.Job) -> None:
    request = Request.decoded(job.request)
    order, settings = Order.model_validate(request.render), request.job_settings()
    reporter, notebook = Reporter(db, job, settings.stall_seconds), Notebook(settings.data_root)
    try:
        Renderer(db, job, order, settings, reporter, log.load(notebook, order.edit_id, order.revision)).run()
    except Cancelled:
        pass
    except Exception as error:
        job_queue.finish(db, job.id, "error", as_coded(error, "RENDER_FAILED"))
    finally:
        reporter.close()
        notebook.close()
        _remove_staging(order)
    quota.sweep(db)
