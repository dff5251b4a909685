"""Choosing the captions that are a recording's own speech, in its language and on its clock."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from video_context.core import clock, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Segment, Span
from video_context.extractors.sound import levels
from video_context.extractors.speech import caption_checks
from video_context.extractors.speech.listener import Listener, SpeechSample
from video_context.extractors.speech.windows import WINDOW_SECONDS
from video_context.sources.captions.caption_tracks import CaptionTrack

_MEASURED_SECONDS = 45  # at each end, in which cues are held against the pauses
_ALWAYS_CHECKED_SECONDS = 900  # Beside reading the screen of so long a video, listening costs next to nothing.
_PAUSE_SECONDS = 0.2
_MOST_STEPS = 20  # of 30 s, which gets past a film's credits
_SAME_DELAY_SECONDS = 1.5  # Captions whose delay changes by more belong to another cut or frame rate.


class Captions(NamedTuple):
    name: str
    cues: list[Segment]
    language: str | None
    spoken_language: str | None

    @property
    def is_translation(self) -> bool:
        known = text.language_code(self.language)
        return bool(known and self.spoken_language and known != self.spoken_language)


class _Unusable(Exception):
    """The reason completes the sentence "The captions in ... are not used, because"."""


@dataclass
class CaptionChoice:
    listener: Listener
    fetch_error: VideoContextError | None = None  # for captions that the site has, and did not give this time
    _heard: dict[Span, SpeechSample | None] = field(default_factory=dict)  # None where there was no speech

    def best(self) -> Captions | None:
        """The first usable track, in order of preference. The listener's notes say why any other was passed over."""
        asked = self.listener.options.language
        tracks = [track for track in self.listener.recording.captions(asked) if not track.aside]
        if not tracks:
            return None
        spoken = self._tagged_language
        offered = {track.language for track in tracks} - {None}
        # Recorders often tag any sound English, so a tag that no track agrees with is checked too.
        if not asked and spoken not in offered and len(offered) > (0 if spoken else 1):
            spoken = self._heard_language or spoken
        wanted = asked or spoken

        def preference(track: CaptionTrack) -> tuple[bool, bool, int, bool]:
            not_wanted = bool(wanted) and track.language not in (None, wanted)
            not_spoken = bool(spoken) and track.language not in (None, spoken, wanted)
            return not_wanted, not_spoken, track.rank, track.language != wanted

        for track in sorted(tracks, key=preference):
            try:
                if cues := self._read(track):
                    return self._checked(track, cues, spoken)
            except _Unusable as reason:
                self.listener.notes.append(f"The captions in {track.name} are not used, because {reason}.")
        return None

    @cached_property
    def _tagged_language(self) -> str | None:
        recording = self.listener.recording
        if recording.is_local and self.listener.tracks:
            in_use = {track.language for track in self.listener.tracks if track.use == "speech"} - {None}
            return in_use.pop() if len(in_use) == 1 else recording.about.language
        return recording.spoken_language(self.listener.options.language)

    def _read(self, track: CaptionTrack) -> list[Segment]:
        notes = self.listener.notes
        try:
            cues, encoding = track.read()
        except Exception as error:  # Each format's library has its own exceptions.
            if isinstance(error, VideoContextError) and error.code in ("LIMIT_EXCEEDED", "INGEST_INTERRUPTED"):
                raise
            if isinstance(error, VideoContextError) and error.code in ("NETWORK", "YTDLP_FAILED"):
                self.fetch_error = error
            notes.append(f"The captions in {track.name} could not be read ({text.clean(str(error))[:200]}).")
            return []
        if not cues:
            notes.append(f"There are no words in {track.name}.")
        elif encoding and not encoding.startswith(("utf", "ascii")):
            notes.append(f"Read {track.name} as {encoding}, a guess. If letters look wrong, save it as UTF-8.")
        return cues

    def _checked(self, track: CaptionTrack, cues: list[Segment], spoken: str | None) -> Captions:
        if caption_checks.is_telemetry(cues):
            raise _Unusable("they are a log of readings, not speech")
        recording, options, notes = self.listener.recording, self.listener.options, list[str]()
        length = recording.declared_duration or math.inf
        if offset := caption_checks.timecode_offset(cues, length, recording.timecode_seconds):
            cues = caption_checks.shifted(cues, offset)
            notes.append(f"The captions in {track.name} count from {clock.stamp(offset)}, and were moved to 0:00:00.")
        language = track.language or text.guess_language(" ".join(cue.text for cue in cues[:500]))
        captions = Captions(track.name, cues, language, spoken)
        if options.may_listen and self._is_in_doubt(track, captions, length):
            captions = self._listened_to(captions, notes)
        inside = [cue for cue in captions.cues if cue.start <= length + caption_checks.END_SLACK_SECONDS]
        if len(inside) < len(captions.cues):
            overrun = f"run to {clock.stamp(captions.cues[-1].end)}, past the end of the video"
            if not inside:
                raise _Unusable(f"they {overrun}")
            notes.append(f"The captions in {track.name} {overrun}. The cues after its end were left out.")
        if captions.is_translation:
            notes.append(
                f"The captions are a translation ('{language}'; '{captions.spoken_language}' is spoken). "
                "For the speakers' own words, ingest with force_whisper=true."
            )
        self.listener.notes += notes
        return captions._replace(cues=inside)

    def _is_in_doubt(self, track: CaptionTrack, captions: Captions, length: float) -> bool:
        """Whisper takes two or three seconds, so it is spared where the tags and the pauses already agree."""
        if captions.is_translation or captions.cues[-1].start > length + caption_checks.END_SLACK_SECONDS:
            return True
        if not self.listener.recording.is_local:  # A site times its own captions, and the sound is not downloaded.
            return False
        if not captions.spoken_language and (track.language or captions.language != "en"):
            return True
        if self.listener.recording.about.video_stream is not None and length > _ALWAYS_CHECKED_SECONDS:
            return True
        if self._duration and len(captions.cues) < caption_checks.LEAST_CUES:
            return True
        for span in self._edge_spans(captions, _MEASURED_SECONDS):
            silences = levels.silences(levels.unpack(self.listener.levels(*span)), _PAUSE_SECONDS)
            pauses = [(span[0] + start, span[0] + end) for start, end in silences]
            if not caption_checks.start_after_pauses(captions.cues, span, pauses):
                return True
        return False

    def _listened_to(self, captions: Captions, notes: list[str]) -> Captions:
        edges = self._edge_spans(captions, WINDOW_SECONDS)
        compared = self._compared(captions, edges)
        # Captions that are far off may point at music. Then the nearest speech further in stands for that end.
        further_in = []
        for edge, direction in zip(edges, (1, -1), strict=False):
            is_settled = edge in compared and compared[edge].is_conclusive
            if not is_settled and (span := self._next_speech(edge, direction)):
                further_in.append(span)
        compared |= self._compared(captions, further_in)
        comparisons = list(compared.values())
        heard_language = self._language_in(list(compared))
        delays = [comparison.delay for comparison in comparisons if comparison.delay is not None]
        if delays:  # The same words are said, whatever the tags say.
            captions = captions._replace(spoken_language=text.language_code(captions.language) or heard_language)
        elif heard_language:
            captions = captions._replace(spoken_language=heard_language)
        known = text.language_code(captions.language)
        differing = sum(comparison.differs for comparison in comparisons)
        if captions.is_translation and known == self.listener.options.language:
            return captions
        if captions.is_translation and differing:
            raise _Unusable(
                f"they are a translation ('{known}'; '{captions.spoken_language}' is spoken). "
                f"To use them all the same, ingest with language={known}"
            )
        if differing > len(delays):
            raise _Unusable("other words are said. To use them all the same, ingest with whisper_fallback=false")
        jumps = any(comparison.jumps for comparison in comparisons)
        if jumps or (delays and max(delays) - min(delays) > _SAME_DELAY_SECONDS):
            raise _Unusable("they drift from the speech, as those of another cut or frame rate do")
        if delays and all(delays):
            delay = fmean(delays)
            lateness = "late" if delay > 0 else "early"
            notes.append(f"The captions in {captions.name} were {abs(delay):.1f} s {lateness}, and were moved.")
            return captions._replace(cues=caption_checks.shifted(captions.cues, delay))
        return captions

    @property
    def _duration(self) -> float:
        """The length in seconds, or 0 if there is no sound. For a URL, this downloads the sound."""
        return (self.listener.recording.about.duration or 0) if self.listener.has_sound else 0

    def _edge_spans(self, captions: Captions, seconds: float) -> list[Span]:
        return caption_checks.edge_spans(captions.cues, self._duration, seconds) if self._duration else []

    def _next_speech(self, span: Span, direction: int) -> Span | None:
        """Find the nearest span with speech: a later one if `direction` is 1, and an earlier one if it is -1."""
        for step in range(1, _MOST_STEPS + 1):
            start, end = (time + direction * step * WINDOW_SECONDS for time in span)
            if end <= 0 or start >= self._duration:
                break
            if self.listener.speech_window((max(0, start), end)):
                return max(0, start), end
        return None

    @property
    def _inner_spans(self) -> list[Span]:
        """Two stretches that are likely to be clear of a recording's titles and credits."""
        if self._duration <= WINDOW_SECONDS:
            return [(0, self._duration)] if self._duration else []
        starts = (round(share * (self._duration - WINDOW_SECONDS)) for share in (0.1, 0.85))
        return [(start, start + WINDOW_SECONDS) for start in starts]

    @property
    def _heard_language(self) -> str | None:
        return self._language_in(self._inner_spans) if self.listener.options.may_listen else None

    def _language_in(self, spans: list[Span]) -> str | None:
        return next((sample.language for sample in self._samples(spans).values() if sample.language), None)

    def _compared(self, captions: Captions, spans: list[Span]) -> dict[Span, caption_checks.Comparison]:
        samples = self._samples(spans)
        return {span: caption_checks.compare(captions.cues, sample.heard) for span, sample in samples.items()}

    def _samples(self, spans: list[Span]) -> dict[Span, SpeechSample]:
        """Each span is transcribed once, however many caption tracks are held against it."""
        unheard = [span for span in spans if span not in self._heard]
        self._heard |= dict.fromkeys(unheard)
        try:
            self._heard |= self.listener.samples(unheard)
        except VideoContextError as error:
            if error.code == "INGEST_INTERRUPTED":
                raise
            note = f"The captions could not be checked against the sound ({error})."
            if note not in self.listener.notes:
                self.listener.notes.append(note)
        return {span: sample for span in spans if (sample := self._heard[span])}
