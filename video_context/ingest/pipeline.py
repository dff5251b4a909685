"""One job, from its source to the index. A stage that fails leaves the others' results usable."""

import traceback
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from video_context.core import paths, text
from video_context.core.errors import Code, RateLimited, VideoContextError, as_coded
from video_context.core.records import Kind, MediaFormat, Metadata
from video_context.extractors.speech.listener import SpeechOptions
from video_context.ingest import (
    batches,
    corrector,
    indexing,
    notebook_sync,
    pacing,
    registering,
    replacing,
    retention,
    storing,
    submit,
)
from video_context.ingest import request as requests
from video_context.ingest.extraction import KEYFRAMES, Extraction, Extractor
from video_context.ingest.request import Request, Stage
from video_context.jobs.reporter import Cancelled, Reporter
from video_context.models import choices
from video_context.sources import identity, local, naming, urls
from video_context.store import annotations, content, job_queue, passages, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

_FAILURES: dict[Stage, tuple[Code, str]] = {
    "speech": ("ASR_FAILED", "The transcript is missing or incomplete."),
    "screen": ("VISUAL_FAILED", "The screen was not read."),
    "vectors": ("EMBED_FAILED", "Search matches its words only, until repair_embeddings has run."),
    "signals": ("UNSUPPORTED_MEDIA", "Some facts could not be measured."),
}
_EMBEDDED: tuple[Kind, ...] = ("speech", "screen")
_FATAL = ("INSUFFICIENT_DISK", "CACHE_WRITE_FAILED", "INGEST_INTERRUPTED", "LIMIT_EXCEEDED")


class _Redirected(Exception):
    """The source turned out to be a playlist, or a video that the library has under another name."""


def run(db: Database, job: job_queue.Job, elsewhere: Extractor | None = None) -> None:
    request = Request.decoded(job.request)
    reporter = Reporter(db, job, None if elsewhere else request.job_settings().stall_seconds)
    notebook = Notebook(request.job_settings().data_root, index=db)
    try:
        if video := videos.find(db, job.subject):
            _Ingest(db, notebook, job, video, request, reporter, elsewhere or Extraction).run()
        else:
            batches.expand(db, notebook, job, requests.load_sources(db, job.id), reporter)
    except Cancelled:
        pass
    except Exception as error:
        why = _coded(error, "CACHE_WRITE_FAILED" if isinstance(error, OSError) else "INTERNAL_ERROR")
        job_queue.finish(db, job.id, "done" if request.signals and not request.speech else "error", why)
    finally:
        reporter.close()
        notebook.close()
    with suppress(VideoContextError):
        quota.remove_work_folder(db, job.id)
        if not job_queue.queued_count(db):  # Jobs that were stopped while they waited have left theirs.
            quota.sweep(db)


def _fullest(*descriptions: Metadata) -> MediaFormat | None:
    """A job that fetched only the sound says less than one that fetched the picture too."""
    return max(
        (each.format for each in descriptions if each.format),
        key=lambda form: bool(form.width) + bool(form.channels),
        default=None,
    )


def _coded(error: Exception, otherwise: Code) -> VideoContextError:
    if not isinstance(error, VideoContextError):
        traceback.print_exception(error)
    coded = as_coded(error, otherwise)
    return type(coded)(coded.code, text.clean(coded.detail)[:1500])


class _Ingest:
    def __init__(
        self,
        db: Database,
        notebook: Notebook,
        job: job_queue.Job,
        video: Video,
        request: Request,
        reporter: Reporter,
        extractor: Extractor,
    ) -> None:
        self._db, self._notebook, self._job, self._key = db, notebook, job, video.key
        self._request, self._reporter, self._extractor = request, reporter, extractor
        self._settings, self._folder = request.job_settings(), quota.work_folder(db, job.id)
        self._origin, self._path = video.source, naming.source_path(video)
        self._url: str | None = None
        self._extraction = extractor(self._path or video.source.locator, self._folder, self._settings, reporter)
        self._tried: set[Stage] = set()
        self._errors: dict[Stage, VideoContextError] = {}

    @property
    def _video(self) -> Video:
        if video := videos.by_keys(self._db, [self._key]).get(self._key):
            return video
        raise Cancelled

    def run(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(_Redirected):
            if self._job.batched and self._request.speech:
                batches.check_room(self._db, self._notebook, self._job)
            if self._request.speech:
                self._hash_whole(only_if_doubtful=True)
            try:
                while not self._work_and_finish():
                    pass
            except RateLimited:
                self._stop_at_rate_limit()
                raise

    def _stop_at_rate_limit(self) -> None:
        batches.stop_at_rate_limit(self._db, self._job, urlsplit(self._origin.locator).hostname or "")

    def _work_and_finish(self) -> bool:
        """False if a second caller has asked for more in the meantime."""
        stages = [stage for stage in requests.lacking(self._db, self._video, self._request) if stage not in self._tried]
        if set(stages) - {"vectors"}:
            self._open()
        if "speech" in stages:
            self._attempt("speech", 0.45 if "screen" in stages else 0.95)
        if "screen" in stages:
            if "vectors" in stages and self._video.transcript:  # so that the transcript need not wait for the screen
                self._attempt("vectors", 0)
            self._attempt("screen", 0.95)
        if "vectors" in stages:
            self._attempt("vectors", 0.99)
        if "signals" in stages:
            self._attempt("signals", 0.99)
        if self._request.speech:
            self._hash_whole(only_if_doubtful=False)
        videos.tidy_files(self._db, self._key)
        if self._request.speech:  # A measurement or a repair may have been started by a call that only reads.
            with retention.when_writable(self._db):
                with self._reporter.writing():
                    retention.save(self._db, self._notebook, self._video)
                retention.prune(self._db, self._notebook, after=self._job)
        with self._reporter.writing() as job:
            if (amended := Request.decoded(job.request)) != self._request:
                self._request, self._tried = (
                    amended.model_copy(update={"force": amended.force and not self._request.force}),
                    set(),
                )
                job_queue.amend(self._db, job.id, self._request.encoded(), job.batched)
                return False
            video = self._video
            usable = bool(video.transcript and video.transcript.segment_count) or bool(
                video.screen and video.screen.frame_count
            )
            failed = bool(self._errors.keys() - {"signals"}) and (
                not usable or self._request.force or not self._request.speech
            )
            videos.touch(self._db, [video.key])
            if video.embed_model and video.failure and video.failure.code == "EMBED_FAILED":
                videos.update(self._db, video, failure=None)
            job_queue.finish(self._db, job.id, "error" if failed else "done", next(iter(self._errors.values()), None))
        return True

    def _attempt(self, stage: Stage, until: float) -> None:
        self._tried.add(stage)
        self._errors.pop(stage, None)
        code, consequence = _FAILURES[stage]
        try:
            {"speech": self._speech, "screen": self._screen, "vectors": self._vectors, "signals": self._signals}[stage](
                until
            )
        except Exception as failure:
            error = self._errors[stage] = _coded(failure, code)
            if error.code in _FATAL:
                raise error from None
            if isinstance(error, RateLimited):
                self._stop_at_rate_limit()
        with self._reporter.writing():
            video = self._video
            stored = {
                "speech": video.transcript and video.transcript.resume_at is None,
                "screen": video.screen,
                "vectors": video.embed_model,
            }
            outcome = "What was stored before is kept." if stored.get(stage) else consequence
            storing.note(
                self._db,
                video,
                f"{stage} failure",
                [f"{outcome} {self._errors[stage]}"] if stage in self._errors else [],
            )

    def _open(self) -> None:
        self._reporter.begin("reading the source", 0.02)
        self._check_unchanged()
        if not self._path and not self._url:
            self._use_whole_url()
        found = self._extraction.describe()
        if found.entries is not None:
            batches.convert_to_batch(
                self._db, self._notebook, self._job, self._video, found.about.title, self._reporter
            )
            batches.expand(self._db, self._notebook, self._job, found.entries, self._reporter)
            raise _Redirected
        if found.site_name:
            self._also_known_as(found.site_name)
        self._describe()

    def _use_whole_url(self) -> None:
        given = requests.load_sources(self._db, self._job.id)
        self._url = given[0] if given else urls.to_fetch(self._job.subject, self._origin.locator)
        self._extraction = self._extractor(self._url, self._folder, self._settings, self._reporter)
        if self._job.batched and urls.youtube_id(self._url):
            self._reporter.begin("waiting for its turn", 0.02)
            pacing.wait_for_turn(self._db, self._reporter.progress)

    def _describe(self) -> None:
        found = self._extraction.describe()
        with self._reporter.writing():
            video = self._video
            about = found.about.model_copy(
                update={
                    "duration": found.about.duration or video.about.duration,
                    "format": _fullest(found.about, video.about),
                }
            )
            source = video.source.model_copy(update={"provider": found.provider})
            storing.note(self._db, videos.update(self._db, video, about=about, source=source), "source", found.notes)

    def _hash_whole(self, only_if_doubtful: bool) -> None:
        """A file whose samples equal another's is hashed first, and any other large file last."""
        if not self._path or videos.alias_after(self._db, self._key, "sha256:") or not local.exists(self._path):
            return
        if not only_if_doubtful or local.identify(self._path).id != self._video.id:
            self._reporter.begin("identifying", 0)
            name = local.content_name(self._path, self._reporter.progress)
            self._check_unchanged()
            with self._reporter.writing():
                self._record_hash(name)
            self._also_known_as(name)

    def _record_hash(self, name: str) -> None:
        """Store the hash. If the notebook has this content under another id, add that video, to merge this one into."""
        video, sha256 = self._video, name.removeprefix("sha256:")
        video = videos.update(self._db, video, source=video.source.model_copy(update={"sha256": sha256}))
        known = identity.id_by_hash(self._notebook, video.source.content_id or video.id, sha256)
        if known and not videos.find(self._db, known) and not videos.find(self._db, name):
            videos.alias(self._db, videos.add(self._db, known, video.source, video.about), name)

    def _also_known_as(self, name: str) -> None:
        with self._reporter.writing() as job:
            video, original = self._video, videos.find(self._db, name)
            if not original or original.key == video.key:
                videos.alias(self._db, video, name)
                return
            videos.merge(self._db, video, original)
            job_queue.clear(self._db, video.id)
            if self._url:
                urls.remember(original.id, self._url)
            else:
                registering.seen_at(self._db, original, video.source)
            original = retention.apply_choices(self._db, self._notebook, naming.require(self._db, name), None, False)
            with retention.when_writable(self._db):
                retention.save(self._db, self._notebook, original)
                retained.forget(self._notebook, video.id)
            submit.queue(self._db, original, Request.decoded(job.request), job.batched)
        raise _Redirected

    def _check_unchanged(self) -> None:
        if self._path and paths.stamp(self._path) != self._origin.stamp:
            here = self._video.model_copy(update={"source": self._origin})
            if naming.source_state(self._db, here) != "intact":
                detail = f"{text.readable(self._path.name)} was changed or moved while it waited or was read."
                raise VideoContextError("INGEST_INTERRUPTED", f"{detail} Ingest it again once it is complete.")

    def _speech(self, until: float) -> None:
        self._reporter.begin("transcribing", until)
        signature = self._extraction.describe().captions_signature
        plan = replacing.plan(self._video.transcript, self._request, signature, self._glossary())
        updates = self._extraction.speech(plan.options, plan.unfinished)
        # A whole transcript is only ever replaced by another whole one.
        for group in [list(updates)] if plan.replaced else ([update] for update in updates):
            self._check_unchanged()
            with self._reporter.writing():
                replacing.store(self._db, self._video, plan, group)
                notebook_sync.correct(self._db, self._notebook, self._video)
            if group[-1].rate_limited:
                self._stop_at_rate_limit()
        self._describe()

    def _glossary(self) -> list[str]:
        written = annotations.corrections(self._notebook, None) if self._request.use_glossary else []
        return corrector.glossary(written, videos.collections_of(self._db, self._key))

    def _signals(self, until: float) -> None:
        said = self._video.transcript
        options = SpeechOptions()
        if said:
            options = SpeechOptions(said.asked_language, asked_tracks=said.asked_tracks, known_tracks=said.audio_tracks)
        for name in content.missing_signals(self._db, self._key, self._request.signals):
            self._reporter.begin(f"measuring {name}", until)
            spoken = list(content.segments(self._db, self._key, words=True)) if name in ("words", "fillers") else []
            data, timed = self._extraction.signal(name, options, spoken, said.heard_in if said else None)
            self._check_unchanged()
            with self._reporter.writing():
                content.set_words(self._db, self._key, timed)
                content.set_signal(self._db, self._key, name, data)
                self._describe()

    def _screen(self, until: float) -> None:
        self._reporter.begin("reading the screen", until)
        said = self._video.transcript
        language = self._settings.ocr_language or self._request.language or (said and said.heard_in)
        seen = self._extraction.screen(language or None)
        self._check_unchanged()
        with self._reporter.writing():
            storing.store_screen(self._db, self._video, seen, self._folder / KEYFRAMES, self._job.id)
            self._describe()

    def _vectors(self, until: float) -> None:
        self._reporter.begin("embedding", until)
        name = self._db.setting("embed_model")
        model, embed = choices.embed_identity(name), partial(self._extraction.embed, name)
        redo = self._request.force and not self._request.speech
        waiting = [kind for kind in _EMBEDDED if redo or not passages.is_embedded(self._db, self._key, kind, model)]
        made: dict[str, bytes] = {}
        while True:  # A correction may change the passages meanwhile. Then only its new text is embedded.
            for kind in waiting:
                stored = passages.of_video(self._db, self._key, kind)
                embedded = indexing.embed(stored, kind, partial(indexing.reusing, made, embed), self._reporter.progress)
                made |= {stored[key].text: vector for key, vector in embedded.vectors.items()}
                with self._reporter.writing():
                    if passages.of_video(self._db, self._key, kind) == stored:
                        passages.set_vectors(self._db, self._key, kind, model, *embedded)
            with self._reporter.writing():
                waiting = [kind for kind in _EMBEDDED if not passages.is_embedded(self._db, self._key, kind, model)]
                if not waiting:
                    videos.update(self._db, self._video, embed_model=model)
                    if not self._request.speech:  # A repair has fetched the model, which the notes may have lacked too.
                        self._db.remember("notebook", None)
                    return
