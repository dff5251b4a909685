"""Getting a recording's transcript: the best captions, Whisper for their gaps, or Whisper for all of it."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from video_context.core import clock, segments
from video_context.core.errors import RateLimited, VideoContextError
from video_context.core.records import Segment, Span, Transcript
from video_context.core.spans import gaps, merge_spans
from video_context.extractors.sound.levels import LevelMeter
from video_context.extractors.speech import track_notes
from video_context.extractors.speech.caption_choice import CaptionChoice, ChosenCaptions
from video_context.extractors.speech.sound_source import SoundSource

logger = logging.getLogger(__name__)

_MAX_LISTED_SPANS = 5  # in one note

TranscriptSource = Literal["captions", "whisper"] | None


@dataclass(frozen=True)
class CaptionGapParameters:
    """How long a stretch without captions must be for Whisper to run on it."""

    local_seconds: float = 10  # A shorter one is an ordinary pause.
    remote_seconds: float = 30  # For a URL, it takes a download.


PARAMETERS = CaptionGapParameters()


class TranscriptUpdate(NamedTuple):
    """The state of a transcript at one step of its making, ready to be stored."""

    transcript: Transcript
    segments: list[Segment]
    append: bool  # to the segments so far; otherwise these replace them
    notes: list[str]
    levels: bytes | None = None  # where all of the sound was decoded anyway
    rate_limited: bool = False  # The site refused its captions for now.


class TranscriptBuilder:
    """The making of one recording's transcript, as the sound_source's options ask."""

    def __init__(self, sound_source: SoundSource) -> None:
        self._sound_source = sound_source
        self._recording = sound_source.recording
        self._options = sound_source.options
        self._choice = CaptionChoice(sound_source)

    def build(self, unfinished: Transcript | None) -> Iterator[TranscriptUpdate]:
        """Yield each state that is worth storing, the last of which is final. A Whisper run resumes `unfinished`."""
        captions = None if self._options.force_whisper else self._choice.best()
        if not captions and not self._options.force_whisper:
            logger.debug("The recording has no usable captions.")
        if captions:
            yield from self._from_captions(captions)
        elif self._options.only_captions:
            yield self._update(self._new_transcript(None, "there are no usable captions"), [])
        elif not self._options.may_run_whisper:
            if isinstance(self._choice.fetch_error, RateLimited):
                raise self._choice.fetch_error
            problem = " ".join(self._sound_source.notes) or "The video has no captions."
            raise VideoContextError("NO_CAPTIONS", problem, "Ingest it with whisper_fallback=true.")
        elif self._sound_source.has_sound:
            yield from self._from_whisper(unfinished)
        else:
            yield self._update(self._new_transcript(None, "there are no captions and no sound"), [])

    def _from_captions(self, captions: ChosenCaptions) -> Iterator[TranscriptUpdate]:
        cues = captions.cues
        transcript = self._new_transcript("captions", captions.name).model_copy(
            update={
                "language": captions.language,
                "spoken_language": captions.spoken_language,
                "translation": captions.is_translation,
            }
        )
        unchecked = transcript.model_copy(update={"unchecked_gaps": True})
        if self._recording.about.duration is None and self._options.whisper_fallback:
            yield self._update(unchecked, cues)
            self._recording.sound(self._options.language)  # Only the download tells how long a direct link is.
        uncaptioned = self._caption_gaps(cues)
        if not uncaptioned or (self._recording.is_local and not self._sound_source.has_sound):
            yield self._update(transcript, cues)
            return
        update = self._update(unchecked, cues)
        update.notes.append(f"There are no captions at {_list_spans(uncaptioned)}, and Whisper has not listened there.")
        yield update
        if self._options.whisper_fallback:
            yield self._fill_gaps(transcript, cues, uncaptioned)

    def _caption_gaps(self, cues: list[Segment]) -> list[Span]:
        shortest = PARAMETERS.local_seconds if self._recording.is_local else PARAMETERS.remote_seconds
        found = gaps([(cue.start, cue.end) for cue in cues], (0, self._recording.about.duration or 0), shortest)
        logger.debug("The captions have %d gaps of more than %.0f s.", len(found), shortest)
        return found

    def _fill_gaps(self, transcript: Transcript, cues: list[Segment], uncaptioned: list[Span]) -> TranscriptUpdate:
        added: list[Segment] = []
        filled: list[Span] = []
        missed: list[Span] = []
        for start, end in uncaptioned:
            for part in self._sound_source.transcribe(self._sound_source.sound(start, end), start):
                added += part.segments
                missed += part.missed
                if part.segments:
                    filled.append((start, end))
        if added:
            self._sound_source.notes.append(
                f"The captions leave out speech at {_list_spans(filled)}; Whisper filled it in."
            )
            detail = f"{transcript.detail}, with gaps filled by {self._sound_source.model_name}"
            transcript = transcript.model_copy(update={"detail": detail, "missed": missed})
        return self._update(transcript, segments.tidy(cues + added))

    def _from_whisper(self, unfinished: Transcript | None) -> Iterator[TranscriptUpdate]:
        transcript = unfinished or self._new_transcript("whisper", "")
        append = unfinished is not None
        start = transcript.resume_at or 0
        logger.debug("Whisper transcribes the recording from %.1f s.", start)
        meter = LevelMeter()
        for part in self._sound_source.transcribe(meter.passing(self._sound_source.sound(start)), start):
            seconds = Counter(transcript.seconds_by_language) + part.languages
            language = max(seconds, key=seconds.__getitem__, default=None)
            transcript = transcript.model_copy(
                update={
                    "detail": self._sound_source.model_name or transcript.detail or "no speech was heard",
                    "language": language,
                    "spoken_language": language,
                    "seconds_by_language": dict(seconds),
                    "missed": transcript.missed + part.missed,
                    "resume_at": part.end,
                }
            )
            yield self._update(transcript, part.segments, append)
            append = True
        final = self._update(transcript.model_copy(update={"resume_at": None}), [], append)
        if start == 0:  # A resumed run has not measured the levels of the beginning.
            final = final._replace(levels=bytes(meter.packed))
        yield final

    def _has_sound_file(self, source: TranscriptSource) -> bool:
        """Tell whether the sound is at hand. A URL's sound is downloaded for Whisper, and not for its captions."""
        return self._recording.is_local or source == "whisper"

    def _new_transcript(self, source: TranscriptSource, detail: str) -> Transcript:
        return Transcript(
            source=source,
            detail=detail,
            asked_language=self._options.language,
            asked_tracks=self._options.asked_tracks,
            audio_tracks=self._sound_source.tracks if self._has_sound_file(source) else [],
            captions_signature=self._recording.captions_signature,
            captions_pending=self._choice.fetch_error is not None,
            all_tracks_heard=True,
            whisper_forced=self._options.force_whisper,
        )

    def _update(self, transcript: Transcript, new_segments: list[Segment], append: bool = False) -> TranscriptUpdate:
        notes = self._notes(transcript)
        damage = self._sound_source.damage
        if damage.matters:
            notes.append(f"The sound is damaged: at least {damage.seconds:.1f} s could not be decoded.")
            # Damage of an unknown length must still keep the coverage below 1.
            transcript = transcript.model_copy(update={"undecodable_seconds": max(0.1, damage.seconds)})
        rate_limited = isinstance(self._choice.fetch_error, RateLimited)
        return TranscriptUpdate(transcript, new_segments, append, notes, rate_limited=rate_limited)

    def _notes(self, transcript: Transcript) -> list[str]:
        notes = list(self._sound_source.notes)
        if self._sound_source.model and self._sound_source.model.note:
            notes.append(self._sound_source.model.note)
        if transcript.captions_pending:
            notes.append("Ingest it again later to get the site's captions.")
        if transcript.audio_tracks:
            notes.append(track_notes.describe_tracks(transcript.audio_tracks))
        if self._has_sound_file(transcript.source):
            media = self._recording.sound(self._options.language)
            if timecode := track_notes.describe_timecode(media, transcript.audio_tracks):
                notes.append(timecode)
        if transcript.missed:
            notes.append(f"Whisper found no words in what sounds like speech at {_list_spans(transcript.missed)}.")
        return notes


def _list_spans(spans: list[Span]) -> str:
    """Return the first few spans as clock times, with the total length of all."""
    spans = merge_spans(spans)
    listed = ", ".join(
        f"{clock.stamp(start)}–{clock.stamp(math.ceil(end))}" for start, end in spans[:_MAX_LISTED_SPANS]
    )
    if len(spans) > _MAX_LISTED_SPANS:
        listed += f" and {len(spans) - _MAX_LISTED_SPANS} more places"
    return f"{listed} ({sum(end - start for start, end in spans):.0f} s)"
