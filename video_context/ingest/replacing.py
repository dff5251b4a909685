"""What an ingest may do to a stored transcript. One is replaced unasked only by better captions, and with a note."""

from typing import NamedTuple

from video_context.core import text
from video_context.core.records import Segment, Transcript
from video_context.core.words import terms
from video_context.extractors.speech.acquisition import Update
from video_context.extractors.speech.listener import SpeechOptions
from video_context.ingest import storing
from video_context.ingest.request import Request, asks_for_another_transcript
from video_context.store import content, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_LEAST_SHARE = 0.5  # of the stored words; captions with fewer have been cut short


class Plan(NamedTuple):
    options: SpeechOptions
    unfinished: Transcript | None  # a Whisper run to go on with
    replaced: Transcript | None  # a whole transcript that is stored


def plan(known: Transcript | None, request: Request, captions_signature: str, glossary: list[str]) -> Plan:
    options = SpeechOptions(
        request.language, request.whisper_fallback, request.force_whisper, tuple(glossary), request.audio_tracks
    )
    if not known:
        return Plan(options, None, None)
    if not request.force:  # What was asked for before still holds.
        options = options._replace(
            language=request.language or known.asked_language,
            force_whisper=request.force_whisper or (known.whisper_forced and not request.language),
            asked_tracks=request.audio_tracks or known.asked_tracks,
        )
    replaced = known if known.resume_at is None and known.segment_count else None
    if known.outdated or asks_for_another_transcript(known, request):
        return Plan(options, None, replaced)
    resumable = known.resume_at is not None and known.captions_signature == captions_signature
    options = options._replace(known_tracks=known.audio_tracks, only_captions=replaced is not None)
    return Plan(options, known if resumable else None, replaced)


def store(db: Database, video: Video, planned: Plan, updates: list[Update]) -> None:
    """Store the updates, or say why the stored transcript stays. It runs inside the caller's transaction."""
    replaced, last, unasked = planned.replaced, updates[-1], planned.options.only_captions
    if replaced and unasked and (reason := _reason_to_keep(replaced, content.originals(db, video.key), last)):
        checked = last.transcript.model_dump(include={"captions_signature", "captions_pending"})
        said = (video.transcript or replaced).model_copy(
            update=checked | {"unchecked_gaps": False, "outlived_captions": True}
        )
        advice = f"The stored transcript is kept, because {reason}. To replace it, ingest with force=true."
        storing.note(db, videos.update(db, video, transcript=said), "replacement", [*last.notes, advice])
        return
    for update in updates:
        video = storing.store_speech(db, video, update)
    notes = []
    if replaced and video.transcript and video.transcript.digest != replaced.digest:
        same_captions = replaced.captions_signature == video.transcript.captions_signature
        if not (unasked and replaced.unchecked_gaps and same_captions):  # Filling its gaps only adds to it.
            origin = f"Whisper ({replaced.detail})" if replaced.source == "whisper" else replaced.detail
            notes.append(f"This transcript replaces an earlier one from {origin}.")
    storing.note(db, video, "replacement", notes)


def _reason_to_keep(stored: Transcript, said: list[Segment], update: Update) -> str | None:
    """Why the stored transcript stays, or None where the new captions replace it."""
    new = update.transcript
    if new.source != "captions":
        return "there are no usable captions now"
    old_words, new_words = (terms.canonical(" ".join(s.text for s in each)) for each in (said, update.segments))
    is_short = text.word_count(new_words) < _LEAST_SHARE * text.word_count(old_words)
    # The last word of a file that was cut off may be incomplete.
    is_part = set(new_words.split()[:-1]) <= set(old_words.split()) and new_words[:20] in old_words
    if is_short and (is_part or stored.source == "whisper"):
        return f"{new.detail} has less than half as many words"
    old_language, new_language = text.language_code(stored.language), text.language_code(new.language)
    if old_language and new_language not in (None, old_language, new.spoken_language):
        return f"{new.detail} is in another language"
    if stored.source == "whisper" and new_words == old_words:
        return f"{new.detail} has the same words, without their times"
    return None
