"""Choosing the captions that are a recording's own speech, in its language and on its clock."""

import logging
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
from video_context.extractors.speech.caption_comparison import CaptionComparison, compare
from video_context.extractors.speech.sound_source import SoundSource, SpeechSample
from video_context.extractors.speech.windows import WINDOW_SECONDS
from video_context.sources.captions.caption_tracks import CaptionTrack

logger = logging.getLogger(__name__)

_MAX_ERROR_CHARACTERS = 200  # of a parser's message in a note
_LANGUAGE_SAMPLE_CUES = 500  # are plenty to guess a language from


@dataclass(frozen=True)
class CaptionChoiceParameters:
    """When and where captions are checked against the sound."""

    pause_check_seconds: float = 45  # at each end of the dialogue, in which cues are compared with the pauses
    min_pause_seconds: float = 0.2  # A shorter silence may lie inside a word.
    always_checked_seconds: float = 900  # Beside reading the screen of so long a video, Whisper costs next to nothing.
    max_search_windows: int = 20  # of 30 s, in the search for speech, which gets past a film's credits
    same_delay_seconds: float = 1.5  # Captions whose delay changes by more belong to another cut or frame rate.
    language_sample_places: tuple[float, ...] = (0.1, 0.85)  # as shares of the length, clear of titles and credits


PARAMETERS = CaptionChoiceParameters()


class ChosenCaptions(NamedTuple):
    """The cues of one caption track, with the language that they are in and the one that is spoken."""

    name: str
    cues: list[Segment]
    language: str | None
    spoken_language: str | None

    @property
    def is_translation(self) -> bool:
        """Whether both languages are known, and differ."""
        code = text.language_code(self.language)
        return bool(code and self.spoken_language and code != self.spoken_language)


class _UnusableCaptions(Exception):
    """Its message completes the sentence "The captions in ... are not used, because"."""


@dataclass
class CaptionChoice:
    """The choice among one recording's caption tracks."""

    sound_source: SoundSource
    fetch_error: VideoContextError | None = None  # for captions that the site has, and did not give this time
    _sample_cache: dict[Span, SpeechSample | None] = field(default_factory=dict)  # None where there was no speech

    def best(self) -> ChosenCaptions | None:
        """Return the first usable track, in order of preference, and note why others were not used."""
        asked = self.sound_source.options.language
        tracks = [track for track in self.sound_source.recording.captions(asked) if not track.is_secondary]
        if not tracks:
            return None
        spoken = self._spoken_language(tracks)
        wanted = asked or spoken
        logger.debug("Of %d caption tracks, one in %s is wanted, and %s is spoken.", len(tracks), wanted, spoken)

        def preference(track: CaptionTrack) -> tuple[bool, bool, int, bool]:
            not_wanted = bool(wanted) and track.language not in (None, wanted)
            not_spoken = bool(spoken) and track.language not in (None, spoken, wanted)
            return not_wanted, not_spoken, track.rank, track.language != wanted

        for track in sorted(tracks, key=preference):
            try:
                if cues := self._read(track):
                    return self._check(track, cues, spoken)
            except _UnusableCaptions as reason:
                logger.debug("The captions in %r are not used, because %s.", track.name, reason)
                self.sound_source.notes.append(f"The captions in {track.name} are not used, because {reason}.")
        return None

    def _spoken_language(self, tracks: list[CaptionTrack]) -> str | None:
        """Return the sound's language by its tag, or by Whisper where the choice of captions turns on it."""
        tagged = self._tagged_language
        offered = {track.language for track in tracks} - {None}
        if self.sound_source.options.language or tagged in offered or not self.sound_source.options.may_run_whisper:
            return tagged
        # Recorders often tag any sound English, so a tag that no track agrees with is checked too.
        if len(offered) > 1 or (tagged and offered):
            return self._language_in(self._language_sample_spans()) or tagged
        return tagged

    @cached_property
    def _tagged_language(self) -> str | None:
        recording = self.sound_source.recording
        if recording.is_local and self.sound_source.tracks:
            in_use = {track.language for track in self.sound_source.tracks if track.use == "speech"} - {None}
            return in_use.pop() if len(in_use) == 1 else recording.about.language
        return recording.spoken_language(self.sound_source.options.language)

    def _read(self, track: CaptionTrack) -> list[Segment]:
        notes = self.sound_source.notes
        try:
            cues, encoding = track.read()
        except Exception as error:  # Each format's library has its own exceptions.
            if isinstance(error, VideoContextError) and error.code in ("LIMIT_EXCEEDED", "INGEST_INTERRUPTED"):
                raise
            if isinstance(error, VideoContextError) and error.code in ("NETWORK", "YTDLP_FAILED"):
                self.fetch_error = error
            cause = text.clean(str(error))[:_MAX_ERROR_CHARACTERS]
            notes.append(f"The captions in {track.name} could not be read ({cause}).")
            return []
        if not cues:
            notes.append(f"There are no words in {track.name}.")
        elif encoding and not encoding.startswith(("utf", "ascii")):
            notes.append(f"Read {track.name} as {encoding}, a guess. If letters look wrong, save it as UTF-8.")
        return cues

    def _check(self, track: CaptionTrack, cues: list[Segment], spoken: str | None) -> ChosenCaptions:
        """Return the captions on the recording's clock, or raise `_UnusableCaptions`."""
        if caption_checks.is_telemetry(cues):
            raise _UnusableCaptions("they are a log of readings, not speech")
        recording = self.sound_source.recording
        notes: list[str] = []  # The user gets these only if the captions are used.
        length = recording.declared_duration or math.inf
        if offset := caption_checks.timecode_offset(cues, length, recording.timecode_seconds):
            cues = caption_checks.shifted(cues, offset)
            notes.append(f"The captions in {track.name} count from {clock.stamp(offset)}, and were moved to 0:00:00.")
        language = track.language or text.guess_language(" ".join(cue.text for cue in cues[:_LANGUAGE_SAMPLE_CUES]))
        captions = ChosenCaptions(track.name, cues, language, spoken)
        doubt = self._reason_for_doubt(track, captions, length) if self.sound_source.options.may_run_whisper else None
        if doubt:
            logger.debug("The captions in %r are checked with Whisper, because %s.", track.name, doubt)
            captions = self._check_with_whisper(captions, notes)
        inside = [cue for cue in captions.cues if cue.start <= length + caption_checks.TIMING.end_slack_seconds]
        if len(inside) < len(captions.cues):
            overrun = f"run to {clock.stamp(captions.cues[-1].end)}, past the end of the video"
            if not inside:
                raise _UnusableCaptions(f"they {overrun}")
            notes.append(f"The captions in {track.name} {overrun}. The cues after its end were left out.")
        if captions.is_translation:
            notes.append(
                f"The captions are a translation ('{language}'; '{captions.spoken_language}' is spoken). "
                "For the speakers' own words, ingest with force_whisper=true."
            )
        self.sound_source.notes += notes
        logger.debug("The captions in %r are used, with %d cues.", track.name, len(inside))
        return captions._replace(cues=inside)

    def _reason_for_doubt(self, track: CaptionTrack, captions: ChosenCaptions, length: float) -> str | None:
        """Return why Whisper should check the captions, which takes seconds. None where tags and pauses agree."""
        if captions.is_translation:
            return "they are tagged with another language than the sound"
        if captions.cues[-1].start > length + caption_checks.TIMING.end_slack_seconds:
            return "they run past the end"
        if not self.sound_source.recording.is_local:  # A site times its own captions, and the sound is not downloaded.
            return None
        if not captions.spoken_language and (track.language or captions.language != "en"):
            return "the spoken language is not known"
        if self.sound_source.recording.about.video_stream is not None and length > PARAMETERS.always_checked_seconds:
            return "the check costs little beside so long a video"
        if self._duration and len(captions.cues) < caption_checks.TIMING.min_cues:
            return "they are too few to compare with the pauses"
        for low, high in self._edge_spans(captions, PARAMETERS.pause_check_seconds):
            silences = levels.silences(levels.unpack(self.sound_source.levels(low, high)), PARAMETERS.min_pause_seconds)
            pauses = [(low + start, low + end) for start, end in silences]
            if not caption_checks.start_after_pauses(captions.cues, (low, high), pauses):
                return "too few of them start after a pause"
        return None

    def _check_with_whisper(self, captions: ChosenCaptions, notes: list[str]) -> ChosenCaptions:
        """Return the captions with the spoken language set and any delay removed, or raise `_UnusableCaptions`."""
        by_span = self._compare_at_both_ends(captions)
        comparisons = list(by_span.values())
        delays = [comparison.delay for comparison in comparisons if comparison.delay is not None]
        detected = self._language_in(list(by_span))
        code = text.language_code(captions.language)
        if delays:  # The same words are said, whatever the tags say.
            captions = captions._replace(spoken_language=code or detected)
        elif detected:
            captions = captions._replace(spoken_language=detected)
        differing = sum(comparison.differs for comparison in comparisons)
        logger.debug("Of %d samples, %d have other words, and the delays are %s.", len(comparisons), differing, delays)
        if captions.is_translation and code == self.sound_source.options.language:
            return captions
        if captions.is_translation and differing:
            raise _UnusableCaptions(
                f"they are a translation ('{code}'; '{captions.spoken_language}' is spoken). "
                f"To use them all the same, ingest with language={code}"
            )
        if differing > len(delays):
            raise _UnusableCaptions(
                "other words are said. To use them all the same, ingest with whisper_fallback=false"
            )
        jumps = any(comparison.jumps for comparison in comparisons)
        if jumps or (delays and max(delays) - min(delays) > PARAMETERS.same_delay_seconds):
            raise _UnusableCaptions("they drift from the speech, as those of another cut or frame rate do")
        if delays and all(delays):
            delay = fmean(delays)
            lateness = "late" if delay > 0 else "early"
            notes.append(f"The captions in {captions.name} were {abs(delay):.1f} s {lateness}, and were moved.")
            return captions._replace(cues=caption_checks.shifted(captions.cues, delay))
        return captions

    def _compare_at_both_ends(self, captions: ChosenCaptions) -> dict[Span, CaptionComparison]:
        edges = self._edge_spans(captions, WINDOW_SECONDS)
        by_span = self._compare(captions, edges)
        # Captions that are far off may point at music. Then the nearest speech further in stands for that end.
        further_in = []
        for edge, direction in zip(edges, (1, -1), strict=False):
            if edge in by_span and by_span[edge].is_conclusive:
                continue
            if span := self._next_speech(edge, direction):
                further_in.append(span)
        return by_span | self._compare(captions, further_in)

    @property
    def _duration(self) -> float:
        """The length in seconds, or 0 if there is no sound. For a URL, this downloads the sound."""
        if not self.sound_source.has_sound:
            return 0
        return self.sound_source.recording.about.duration or 0

    def _edge_spans(self, captions: ChosenCaptions, seconds: float) -> list[Span]:
        return caption_checks.edge_spans(captions.cues, self._duration, seconds) if self._duration else []

    def _next_speech(self, span: Span, direction: int) -> Span | None:
        """Find the nearest span with speech: a later one if `direction` is 1, and an earlier one if it is -1."""
        for step in range(1, PARAMETERS.max_search_windows + 1):
            start, end = (time + direction * step * WINDOW_SECONDS for time in span)
            if end <= 0 or start >= self._duration:
                break
            if self.sound_source.speech_window((max(0, start), end)):
                return max(0, start), end
        return None

    def _language_sample_spans(self) -> list[Span]:
        if self._duration <= WINDOW_SECONDS:
            return [(0, self._duration)] if self._duration else []
        starts = (round(share * (self._duration - WINDOW_SECONDS)) for share in PARAMETERS.language_sample_places)
        return [(start, start + WINDOW_SECONDS) for start in starts]

    def _language_in(self, spans: list[Span]) -> str | None:
        return next((sample.language for sample in self._samples(spans).values() if sample.language), None)

    def _compare(self, captions: ChosenCaptions, spans: list[Span]) -> dict[Span, CaptionComparison]:
        return {span: compare(captions.cues, sample.decoded) for span, sample in self._samples(spans).items()}

    def _samples(self, spans: list[Span]) -> dict[Span, SpeechSample]:
        """Return a sample of each span that has speech. It is transcribed once, however many tracks are checked."""
        new_spans = [span for span in spans if span not in self._sample_cache]
        self._sample_cache |= dict.fromkeys(new_spans)
        try:
            self._sample_cache |= self.sound_source.sample_speech(new_spans)
        except VideoContextError as error:
            if error.code == "INGEST_INTERRUPTED":
                raise
            note = f"The captions could not be checked against the sound ({error})."
            if note not in self.sound_source.notes:
                self.sound_source.notes.append(note)
        samples = {span: self._sample_cache[span] for span in spans}
        return {span: sample for span, sample in samples.items() if sample}
