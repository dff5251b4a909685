"""Getting a recording's transcript: the best captions, Whisper for their gaps, or Whisper for all of it."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from video_context.core import clock, segments, spans
from video_context.core.errors import RateLimited, VideoContextError
from video_context.core.records import Segment, Span, Transcript
from video_context.core.spans import merge_spans
from video_context.extractors.sound.levels import Meter
from video_context.extractors.speech import tracks
from video_context.extractors.speech.caption_choice import CaptionChoice, Captions
from video_context.extractors.speech.listener import Listener

# A longer stretch without captions is listened to. For a URL, that takes a download.
_LOCAL_GAP_SECONDS = 10
_REMOTE_GAP_SECONDS = 30


class Update(NamedTuple):
    transcript: Transcript
    segments: list[Segment]
    append: bool  # to the segments so far; otherwise these replace them
    notes: list[str]
    levels: bytes | None = None  # where all of the sound was decoded anyway
    rate_limited: bool = False  # The site refused its captions for now.


class Acquisition:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._recording = listener.recording
        self._options = listener.options
        self._choice = CaptionChoice(listener)

    def updates(self, unfinished: Transcript | None) -> Iterator[Update]:
        """Each is worth storing; the last is the whole result."""
        if not self._options.force_whisper and (captions := self._choice.best()):
            yield from self._with_gaps_filled(captions)
        elif self._options.only_captions:
            yield self._update(self._blank(None, "there are no usable captions"), [])
        elif not self._options.may_listen:
            problem = " ".join(self._listener.notes) or "The video has no captions."
            if isinstance(self._choice.fetch_error, RateLimited):
                raise self._choice.fetch_error
            raise VideoContextError("NO_CAPTIONS", f"{problem} Ingest it with whisper_fallback=true.")
        elif self._listener.has_sound:
            yield from self._whispered(unfinished)
        else:
            yield self._update(self._blank(None, "there are no captions and no sound"), [])

    def _has_file(self, source: str | None) -> bool:
        """Whether the sound is at hand. A URL's sound is downloaded for Whisper, and not for its captions."""
        return self._recording.is_local or source == "whisper"

    def _blank(self, source: str | None, detail: str) -> Transcript:
        facts = {
            "asked_language": self._options.language,
            "asked_tracks": self._options.asked_tracks,
            "audio_tracks": self._listener.tracks if self._has_file(source) else [],
            "captions_signature": self._recording.captions_signature,
            "captions_pending": self._choice.fetch_error is not None,
            "all_tracks_heard": True,
            "whisper_forced": self._options.force_whisper,
        }
        return Transcript.model_validate({"source": source, "detail": detail, **facts})

    def _update(self, transcript: Transcript, found: list[Segment], append: bool = False) -> Update:
        notes, damage = list(self._listener.notes), self._listener.damage
        if self._listener.model and self._listener.model.note:
            notes.append(self._listener.model.note)
        if transcript.captions_pending:
            notes.append("Ingest it again later to get the site's captions.")
        if transcript.audio_tracks:
            notes.append(tracks.describe(transcript.audio_tracks))
        if self._has_file(transcript.source):
            media = self._recording.sound(self._options.language)
            if timecode := tracks.timecode_note(media, transcript.audio_tracks):
                notes.append(timecode)
        if transcript.missed:
            notes.append(f"Whisper found no words in what sounds like speech at {_listed(transcript.missed)}.")
        if damage.matters:
            notes.append(f"The sound is damaged: at least {damage.seconds:.1f} s could not be decoded.")
            transcript = transcript.model_copy(update={"undecodable_seconds": max(0.1, damage.seconds)})
        return Update(transcript, found, append, notes, None, isinstance(self._choice.fetch_error, RateLimited))

    def _with_gaps_filled(self, captions: Captions) -> Iterator[Update]:
        cues, recording = captions.cues, self._recording
        transcript = self._blank("captions", captions.name).model_copy(
            update={
                "language": captions.language,
                "spoken_language": captions.spoken_language,
                "translation": captions.is_translation,
            }
        )
        unchecked = transcript.model_copy(update={"unchecked_gaps": True})
        if recording.about.duration is None and self._options.whisper_fallback:
            yield self._update(unchecked, cues)
            recording.sound(self._options.language)  # Only the download tells how long a direct link is.
        longest = _LOCAL_GAP_SECONDS if recording.is_local else _REMOTE_GAP_SECONDS
        gaps = spans.gaps([cue[:2] for cue in cues], (0, recording.about.duration or 0), longest)
        if not gaps or (recording.is_local and not self._listener.has_sound):
            yield self._update(transcript, cues)
            return
        update = self._update(unchecked, cues)
        update.notes.append(f"There are no captions at {_listed(gaps)}, and Whisper has not listened there.")
        yield update
        if not self._options.whisper_fallback:
            return
        heard, filled, missed = [], [], []
        for gap in gaps:
            for part in self._listener.transcribe(self._listener.sound(*gap), gap[0]):
                heard += part.segments
                missed += part.missed
                if part.segments:
                    filled.append(gap)
        if heard:
            self._listener.notes.append(f"The captions leave out speech at {_listed(filled)}; Whisper filled it in.")
            detail = f"{transcript.detail}, with gaps filled by {self._listener.model_name}"
            transcript = transcript.model_copy(update={"detail": detail, "missed": missed})
        yield self._update(transcript, segments.tidy(cues + heard))

    def _whispered(self, unfinished: Transcript | None) -> Iterator[Update]:
        transcript, append = unfinished or self._blank("whisper", ""), unfinished is not None
        meter, start = Meter(), transcript.resume_at or 0
        for part in self._listener.transcribe(meter.passing(self._listener.sound(start)), start):
            seconds = Counter(transcript.seconds_by_language) + part.languages
            language = max(seconds, key=seconds.__getitem__, default=None)
            transcript = transcript.model_copy(
                update={
                    "detail": self._listener.model_name or transcript.detail or "no speech was heard",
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


def _listed(spans: list[Span], most: int = 5) -> str:
    spans = merge_spans(spans)
    shown = ", ".join(f"{clock.stamp(start)}–{clock.stamp(math.ceil(end))}" for start, end in spans[:most])
    more = f" and {len(spans) - most} more places" if len(spans) > most else ""
    return f"{shown}{more} ({sum(end - start for start, end in spans):.0f} s)"
