"""What a worker does for a render: read the sources, encode, check, and publish."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

from video_context.core import paths, text
from video_context.core.errors import VideoContextError, unless_disk_full
from video_context.core.records import Progress, Segment, track_delays
from video_context.core.settings import Settings
from video_context.edit import originals, outputs, render_check, replies, sound_check, soundtrack
from video_context.edit import results as edit_results
from video_context.edit.assembly import NOTHING_COPYABLE, Assembly, SourceStreams
from video_context.edit.edit_log import Edit
from video_context.edit.outputs import RenderOrder
from video_context.edit.timeline import EditSource, Timeline
from video_context.export import subtitles
from video_context.extractors.speech import track_choice
from video_context.extractors.speech.sound_source import SoundSource, SpeechOptions
from video_context.jobs.payloads import load_sources
from video_context.jobs.reporter import Reporter
from video_context.media import burn_in, ffmpeg, probe, writing
from video_context.sources.download import Download
from video_context.sources.recording import LocalRecording
from video_context.store import job_queue, quota
from video_context.store.database import Database

CUES_FILE = "cues.json"  # in the job's folder
_CROPPED_SIZES = {"vertical": (1080, 1920), "square": (1080, 1080)}  # by preset
_SHORT_SIDES = {"1080p": 1080, "720p": 720}  # by preset, in pixels
_LENGTH_TOLERANCE_SECONDS = 1.5  # A site's formats of one video differ in length by less.
_ALWAYS_HASHED_BYTES = 1 << 30  # A larger file is not read whole again while its stamp shows it to be untouched.


def remote_sources(edit: Edit) -> list[EditSource]:
    """Return the sources that a render downloads. Their whole URLs are in its job's folder, in this order."""
    return [source for source in edit.timeline.used_sources if not source.locator.startswith("file:")]


class Renderer:
    """One run of a render job."""

    def __init__(
        self, db: Database, job: job_queue.Job, order: RenderOrder, settings: Settings, reporter: Reporter, edit: Edit
    ) -> None:
        self._db = db
        self._job = job
        self._order = order
        self._settings = settings
        self._reporter = reporter
        self._edit = edit
        self._timeline = edit.timeline
        self._sources = edit.timeline.used_sources
        self._suffix = order.path.suffix.lower()
        self._folder = quota.work_folder(db, job.id)
        self._ffmpeg = partial(ffmpeg.executable, settings)
        self._cues = [Segment(*cue) for cue in json.loads((self._folder / CUES_FILE).read_bytes())]
        self._urls = dict(zip([s.video_id for s in remote_sources(edit)], load_sources(db, job.id), strict=True))
        self._hashes: dict[str, list[str]] = {}  # by video id
        self._local_files: dict[Path, tuple[str | None, str]] = {}  # each local file's stamp and hash
        self._written_sound: sound_check.SoundMeter | None = None

    def run(self) -> None:
        """Render, check and publish the output, and mark the job as done."""
        order = self._order
        timeline = self._timeline
        reporter = self._reporter
        reporter.begin("reading the sources", 0.02)
        self._check_writable()
        if order.captions == "burn":
            self._check_glyphs()
        assembly = Assembly(timeline, {source.video_id: self._inputs(source) for source in self._sources}, self._ffmpeg)
        reporter.begin("rendering", 0.85)
        parts = self._encode(assembly)
        reporter.begin("writing", 0.88)
        if self._suffix in writing.SOUND_CODECS:
            shutil.move(parts[0], order.staging)
        else:
            for seconds in writing.join(parts, order.staging, self._suffix):
                reporter.progress(seconds / timeline.seconds(timeline.length))
        reporter.begin("checking", 0.99)
        size = None if order.preset == "audio" else _output_size(timeline, order)
        speech = render_check.indexed_speech(self._db, timeline)
        verdict, sheet = render_check.check_render(
            order.staging, assembly, size, self._written_sound, speech, reporter.progress
        )
        for path, (stamp, sha256) in self._local_files.items():  # It may have changed while it was read.
            if paths.stamp(path) != stamp and (not path.exists() or self._sha256(path) != sha256):
                raise originals.changed_error(path)
        self._publish(self._receipt(assembly, verdict), sheet)

    def _check_writable(self) -> None:
        try:
            self._order.path.parent.mkdir(parents=True, exist_ok=True)
            self._order.staging.touch()
            self._order.staging.unlink()
        except OSError as error:
            problem = f"{text.readable(self._order.path)} cannot be written: {error.strerror}."
            raise unless_disk_full(error, VideoContextError("INVALID_ARGUMENT", problem)) from error

    def _check_glyphs(self) -> None:
        characters = " ".join(sorted({character for cue in self._cues for character in cue.text}))
        missing = burn_in.missing_glyphs(self._folder, self._ffmpeg(), self._ass_script([Segment(0, 1, characters)]))
        if missing:
            examples = ", ".join(f"{character} (U+{ord(character):04X})" for character in missing[:3])
            raise VideoContextError(
                "INVALID_ARGUMENT",
                f"No installed font has {text.counted(len(missing), 'character')} of the captions, such as {examples}.",
                "Install a font for that script, such as Noto Sans, or put the captions beside the output.",
            )

    def _ass_script(self, cues: list[Segment]) -> str:
        return subtitles.as_ass(cues, *_output_size(self._timeline, self._order), burn_in.font_name())

    def _inputs(self, source: EditSource) -> SourceStreams:
        """Find or download a source, check that it is unchanged, and choose its streams."""
        wants_picture = self._order.preset != "audio" and source.format.width
        if path := originals.locate(self._db, source, self._keep_alive):
            self._hashes[source.video_id] = [self._verified_sha256(source, path)]
            picture_media = sound_media = probe.probe(path)
            download = None
        else:
            folder = self._folder / source.video_id
            folder.mkdir()
            download = Download(self._urls[source.video_id], folder, self._settings, self._reporter.downloading)
            sound_media = download.sound(source.language)
            picture_media = download.picture() if wants_picture else sound_media
            if abs((download.about.duration or 0) - source.duration) > _LENGTH_TOLERANCE_SECONDS:
                raise VideoContextError(
                    "INVALID_ARGUMENT",
                    f"{source.public_locator} has changed in length.",
                    "Ingest it with force, and make a new edit.",
                )
            self._hashes[source.video_id] = [
                self._sha256(path) for path in dict.fromkeys([picture_media.path, sound_media.path])
            ]
        numbers = source.audio_tracks
        delays = source.audio_delays
        if not numbers and len(sound_media.audio) > 1:
            recording = download or LocalRecording(sound_media.path)
            sound_source = SoundSource(
                recording, SpeechOptions(source.language), self._settings, self._keep_alive, self._reporter.fetching
            )
            numbers = [track.number for track in sound_source.tracks if track.used]
            delays = track_delays(sound_source.tracks)
        streams = tuple(track_choice.streams(sound_media, numbers, delays))
        return SourceStreams(
            (picture_media.path, picture_media.video) if wants_picture and picture_media.video is not None else None,
            (sound_media.path, streams) if streams else None,
        )

    def _verified_sha256(self, source: EditSource, path: Path) -> str:
        stamp = paths.stamp(path)
        if source.sha256 and stamp == source.stamp and path.stat().st_size > _ALWAYS_HASHED_BYTES:
            sha256 = source.sha256
        else:
            sha256 = self._sha256(path)
        if source.sha256 not in (None, sha256):
            raise originals.changed_error(path)
        self._local_files[path] = stamp, sha256
        return sha256

    def _sha256(self, path: Path) -> str:
        return originals.sha256(path, self._keep_alive)

    def _keep_alive(self, _share: float) -> None:
        self._reporter.progress(0)

    def _encode(self, assembly: Assembly) -> list[Path]:
        """Encode picture and sound at the same time, each to a file of its own, and return those files."""
        picture = self._folder / "picture.mp4"
        sound = self._folder / "sound"
        if self._order.preset == "audio":
            self._write_sound(assembly, sound, self._reporter.progress)
            return [sound]
        if not any(inputs.sound for inputs in assembly.inputs.values()):
            self._write_picture(assembly, picture)
            return [picture]

        stop = Event()

        def raise_if_stopped(_share: float) -> None:
            if stop.is_set():
                raise InterruptedError

        with ThreadPoolExecutor(1) as pool:
            sound_task = pool.submit(self._write_sound, assembly, sound, raise_if_stopped)
            try:
                self._write_picture(assembly, picture)
                while not sound_task.done():
                    self._reporter.progress(1)
                    stop.wait(0.02)
            finally:
                stop.set()
        sound_task.result()
        return [picture, sound]

    def _write_sound(self, assembly: Assembly, path: Path, progress: Progress) -> None:
        suffix = self._suffix if self._suffix in writing.SOUND_CODECS else ".m4a"
        self._written_sound = soundtrack.write(assembly, path, suffix, progress)

    def _write_picture(self, assembly: Assembly, path: Path) -> None:
        canvas = assembly.canvas(*_output_size(self._timeline, self._order), fill=self._order.preset in _CROPPED_SIZES)
        if self._order.captions == "burn":
            burner = burn_in.BurningWriter(path, canvas, self._ffmpeg(), self._ass_script(self._cues))
            assembly.write_picture(burner, canvas, NOTHING_COPYABLE, self._reporter.progress)
        else:
            copyable = assembly.copyable(canvas)
            assembly.write_picture(
                writing.PictureWriter(path, canvas, copyable.parameter_sets), canvas, copyable, self._reporter.progress
            )

    def _receipt(self, assembly: Assembly, verdict: edit_results.RenderCheck) -> dict[str, Any]:
        order = self._order
        timeline = self._timeline
        return {
            "render_id": self._job.subject,
            "made_by": f"video-context {version('video-context')}",
            **order.model_dump(include={"edit_id", "revision", "preset", "captions"}),
            "output": {
                "sha256": self._sha256(order.staging),
                "stamp": paths.size_and_time(paths.stamp(order.staging)),
            },
            "log_sha256": self._edit.digest,
            "sources": [
                {
                    "video_id": s.video_id,
                    "title": s.title,
                    "locator": s.public_locator,
                    "sha256": self._hashes[s.video_id],
                }
                for s in self._sources
            ],
            "duration_seconds": timeline.seconds(timeline.length),
            "frames": {"total": timeline.length, "copied": assembly.copied_frames},
            "clips": [replies.describe_clip(timeline, clip).as_dict() for clip in timeline.clips],
            "check": verdict.as_dict(),
        }

    def _publish(self, receipt: dict[str, Any], sheet: bytes | None) -> None:
        """Put the files in place. The output comes last, so that it never stands without its receipt."""
        order = self._order
        with self._reporter.writing() as job:
            outputs.check_free(order, job.subject)
            outputs.save_receipt(order, receipt)
            if sheet:
                outputs.save_unless_there(order.sheet, sheet)
            if order.subtitles:
                outputs.save_unless_there(order.subtitles, subtitles.srt(self._cues).encode())
            try:
                os.link(order.staging, order.path)  # which, unlike a rename, fails if the name is taken
            except FileExistsError:
                raise
            except OSError:  # The disk has no links.
                order.staging.rename(order.path)
            order.staging.unlink(missing_ok=True)
            job_queue.finish(self._db, job.id, "done", None)


def _output_size(timeline: Timeline, order: RenderOrder) -> tuple[int, int]:
    """Return the width and height of the picture. H.264 needs both to be even."""
    assert timeline.format
    preset = order.preset
    width, height = _CROPPED_SIZES.get(preset, (timeline.format.width, timeline.format.height))
    scale = _SHORT_SIDES[preset] / min(width, height) if preset in _SHORT_SIDES else 1
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
