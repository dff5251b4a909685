"""Getting a recording's transcript: the best captions, Whisper for their gaps, or Whisper for all of it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from video_context import clock, text
from video_context.errors import VideoContextError, failing_as
from video_context.media import audio
from video_context.media.container import Damage
from video_context.records import Fetching, Segment, Span, Transcript, merge_spans
from video_context.settings import Settings
from video_context.signals.levels import STEP_SECONDS, Meter
from video_context.sources.recording import Recording
from video_context.speech import align, segments, transcribe, whisper, windows
from video_context.speech.captions import CaptionTrack
from video_context.speech.whisper import Whisper

GAP_SECONDS = 30  # a longer stretch without captions is listened to
_SAMPLE_SECONDS = 120  # searched at a time for speech whose language can be told
_SURE_OF_LANGUAGE = 0.7


class Wish(NamedTuple):
    language: str | None
    whisper_fallback: bool
    force_whisper: bool
    glossary: list[str]


class Update(NamedTuple):
    transcript: Transcript
    segments: list[Segment]
    append: bool  # to the segments so far; otherwise these replace them
    notes: list[str]
    levels: bytes | None = None  # where all of the sound was decoded anyway


@dataclass
class Acquisition:
    recording: Recording
    wish: Wish
    settings: Settings
    progress: Callable[[float], None]
    fetching: Fetching
    _notes: list[str] = field(default_factory=list)
    _damage: Damage = field(default_factory=Damage)
    _model_name: str = ""

    def updates(self, unfinished: Transcript | None) -> Iterator[Update]:
        """Each is worth storing; the last is the whole result."""
        if not self.wish.force_whisper and (found := self._captions()):
            yield from self._with_gaps_filled(*found)
        elif not (self.wish.whisper_fallback or self.wish.force_whisper):
            problem = " ".join(self._notes) or "The video has no captions."
            raise VideoContextError("NO_CAPTIONS", f"{problem} Ingest it with whisper_fallback=true.")
        elif self.recording.sound(self.wish.language).audio:
            yield from self._whispered(unfinished)
        else:
            yield self._update(self._blank(None, "there are no captions and no sound"), [])

    def levels(self) -> bytes:
        meter = Meter()
        for _ in meter.passing(self._sound(0, math.inf)):
            self.progress(len(meter.packed) * STEP_SECONDS / (self.recording.about.duration or math.inf))
        return bytes(meter.packed)

    def rehear(
        self, said: list[Segment], language: str | None, hearing: align.Hearing[align.Outcome]
    ) -> list[align.Outcome]:
        if not said:
            return []
        model = self._load()
        return align.over_runs(
            said, self._sound(0, math.inf), partial(hearing, model, language), model.workers, self.progress
        )

    def _blank(self, source: str | None, detail: str) -> Transcript:
        facts = {"asked_language": self.wish.language, "captions_signature": self.recording.captions_signature}
        return Transcript.model_validate({"source": source, "detail": detail, **facts})

    def _update(self, transcript: Transcript, found: list[Segment], append: bool = False) -> Update:
        notes = list(self._notes)
        if transcript.missed:
            notes.append(f"Whisper found no words in what sounds like speech at {_listed(transcript.missed)}.")
        if self._damage.matters:
            notes.append(f"The sound is damaged: at least {self._damage.seconds:.1f} s could not be decoded.")
        return Update(transcript, found, append, notes)

    def _captions(self) -> tuple[Transcript, list[Segment]] | None:
        tracks = [track for track in self.recording.captions() if not track.aside]
        spoken = self._spoken_language(tracks)
        wanted = self.wish.language or spoken

        def preference(track: CaptionTrack) -> tuple[bool, bool, int, bool]:
            others = (bool(language and track.language not in (None, language)) for language in (wanted, spoken))
            return next(others), next(others) and track.language != wanted, track.rank, track.language != wanted

        for track in sorted(tracks, key=preference):
            if found := self._read(track):
                language = track.language or text.guess_language(" ".join(segment.text for segment in found[:500]))
                known = text.language_code(language)
                if known and not track.language and spoken not in (None, known):
                    spoken = self._heard_language
                translation = bool(spoken and known and known != spoken)
                if translation:
                    self._notes.append(
                        f"The captions are a translation ('{known}'; '{spoken}' is spoken). "
                        "For the speakers' own words, ingest with force_whisper=true."
                    )
                facts = {"language": language, "spoken_language": spoken, "translation": translation}
                return self._blank("captions", track.name).model_copy(update=facts), found
        return None

    def _read(self, track: CaptionTrack) -> list[Segment]:
        try:
            found, encoding = track.read()
        except Exception as error:  # Each format's library has its own exceptions.
            if isinstance(error, VideoContextError) and error.code in ("LIMIT_EXCEEDED", "INGEST_INTERRUPTED"):
                raise
            self._notes.append(f"The captions in {track.name} could not be read ({text.clean(str(error))[:200]}).")
            return []
        duration = self.recording.about.duration or math.inf
        if not found:
            self._notes.append(f"There are no words in {track.name}.")
        elif found[-1].start > duration + 5:
            self._notes.append(
                f"The captions in {track.name} run to {clock.stamp(found[-1].end)}, past the end of the video. "
                "They may belong to another cut of it."
            )
        if encoding and not encoding.startswith(("utf", "ascii")):
            self._notes.append(f"Read {track.name} as {encoding}, a guess. If letters look wrong, save it as UTF-8.")
        return found

    def _spoken_language(self, tracks: list[CaptionTrack]) -> str | None:
        """Listens only where the choice or the label depends on it, since recorders often tag any sound English."""
        tagged, offered = self.recording.spoken_language(self.wish.language), {t.language for t in tracks} - {None}
        in_doubt = offered and tagged not in offered if tagged else len(offered) > 1 and not self.wish.language
        return (self._heard_language if in_doubt else None) or tagged

    @cached_property
    def _heard_language(self) -> str | None:
        if not self.wish.whisper_fallback:
            return None
        try:
            for block in windows.blocks(self._sound(0, math.inf), 0, _SAMPLE_SECONDS):
                self.progress(0)
                if block.windows:
                    model = self._load()
                    language, sure = model.language_of(model.encode(max(block.windows, key=windows.length)))
                    return language if sure >= _SURE_OF_LANGUAGE else None
        except VideoContextError as error:
            self._notes.append(f"The spoken language could not be checked ({error}).")
        return None

    def _with_gaps_filled(self, transcript: Transcript, found: list[Segment]) -> Iterator[Update]:
        if self.recording.about.duration is None and self.wish.whisper_fallback:
            yield self._update(transcript.model_copy(update={"unchecked_gaps": True}), found)
            self.recording.sound(self.wish.language)  # Only the download tells how long a direct link is.
        gaps = segments.gaps([s[:2] for s in found], (0, self.recording.about.duration or 0), GAP_SECONDS)
        if not gaps:
            yield self._update(transcript, found)
            return
        unchecked = self._update(transcript.model_copy(update={"unchecked_gaps": True}), found)
        unchecked.notes.append(f"There are no captions at {_listed(gaps)}, and Whisper has not listened there.")
        yield unchecked
        if not self.wish.whisper_fallback:
            return
        heard, filled, missed = [], [], []
        for gap in gaps:
            for part in self._parts(self._sound(*gap), gap[0]):
                heard += part.segments
                filled += [gap] * bool(part.segments)
                missed += part.missed
        if heard:
            self._notes.append(f"The captions leave out speech at {_listed(filled)}; Whisper filled it in.")
            detail = f"{transcript.detail}, with gaps filled by {self._model_name}"
            transcript = transcript.model_copy(update={"detail": detail, "missed": missed})
        yield self._update(transcript, segments.tidy(found + heard))

    def _whispered(self, unfinished: Transcript | None) -> Iterator[Update]:
        transcript, append = unfinished or self._blank("whisper", ""), unfinished is not None
        meter, start = Meter(), transcript.resume_at or 0
        for part in self._parts(meter.passing(self._sound(start, math.inf)), start):
            seconds = Counter(transcript.seconds_by_language) + part.languages
            language = max(seconds, key=seconds.__getitem__, default=None)
            transcript = transcript.model_copy(
                update={
                    "detail": self._model_name or transcript.detail or "no speech was heard",
                    "language": language,
                    "spoken_language": language,
                    "seconds_by_language": dict(seconds),
                    "missed": transcript.missed + part.missed,
                    "resume_at": part.end,
                }
            )
            yield self._update(transcript, part.segments, append)
            append = True
        yield self._update(transcript.model_copy(update={"resume_at": None}), [], append)._replace(
            levels=None if start else bytes(meter.packed)
        )

    def _parts(self, sound: Iterator[audio.Samples], start: float) -> Iterator[transcribe.Part]:
        def reached(time: float) -> None:
            self.progress(time / (self.recording.about.duration or math.inf))

        with failing_as("ASR_FAILED"):
            yield from transcribe.transcribe(sound, start, self._load, self.wish.language, reached)

    def _sound(self, start: float, end: float) -> Iterator[audio.Samples]:
        media = self.recording.sound(self.wish.language)
        track = media.audio_track(self.wish.language)
        return audio.read(media.path, track.stream, start, end, self._damage) if track else iter(())

    def _load(self) -> Whisper:
        with failing_as("ASR_FAILED"):
            model, note = whisper.load(self.settings, self.fetching)
        if note and note not in self._notes:
            self._notes.append(note)
        self._model_name = model.name
        return model.expecting(self.wish.glossary)


def _listed(spans: list[Span], most: int = 5) -> str:
    spans = merge_spans(spans)
    shown = ", ".join(f"{clock.stamp(start)}–{clock.stamp(math.ceil(end))}" for start, end in spans[:most])
    more = f" and {len(spans) - most} more places" if len(spans) > most else ""
    return f"{shown}{more} ({sum(end - start for start, end in spans):.0f} s)"
