"""Storing a new transcript. A stored one is replaced unasked only by better captions, and then with a note."""

import hashlib
import logging
from typing import NamedTuple

from video_context.core import segments, text
from video_context.core.records import Segment, Transcript
from video_context.core.words import terms
from video_context.extractors.speech.sound_source import SpeechOptions
from video_context.extractors.speech.transcript_builder import TranscriptUpdate
from video_context.ingest import indexing, transcript_state
from video_context.ingest.payloads import StageOptions
from video_context.store import passages, stored_segments, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)

_LEAST_SHARE = 0.5  # of the stored words; captions with fewer have been cut short
_OPENING_CHARACTERS = 20  # by which a part of the stored transcript is recognised


class TranscriptPlan(NamedTuple):
    """How the speech stage is to go about a video."""

    options: SpeechOptions
    unfinished: Transcript | None  # a Whisper run to go on with
    replaced: Transcript | None  # a whole transcript that is stored


def plan(
    stored: Transcript | None, asked: StageOptions, is_outdated: bool, captions_signature: str, glossary: list[str]
) -> TranscriptPlan:
    """Decide whether to start anew, to resume, or only to look for better captions."""
    options = SpeechOptions(
        language=asked.language,
        whisper_fallback=asked.whisper_fallback,
        force_whisper=asked.force_whisper,
        glossary=tuple(glossary),
        asked_tracks=asked.audio_tracks,
    )
    if not stored:
        return TranscriptPlan(options, None, None)
    if not asked.force:  # What was asked for before still holds.
        options = options._replace(
            language=asked.language or stored.asked_language,
            force_whisper=asked.force_whisper or (stored.whisper_forced and not asked.language),
            asked_tracks=asked.audio_tracks or stored.asked_tracks,
        )
    replaced = stored if stored.resume_at is None and stored.segment_count else None
    if is_outdated or stored.outdated or transcript_state.asks_for_another(stored, asked):
        return TranscriptPlan(options, None, replaced)
    can_resume = stored.resume_at is not None and stored.captions_signature == captions_signature
    options = options._replace(known_tracks=stored.audio_tracks, only_captions=replaced is not None)
    return TranscriptPlan(options, stored if can_resume else None, replaced)


def store(db: Database, video: Video, planned: TranscriptPlan, updates: list[TranscriptUpdate]) -> bool:
    """Store the updates, or note why the stored transcript stays. Return whether they were stored."""
    replaced, last = planned.replaced, updates[-1]
    is_unasked = planned.options.only_captions
    if (
        replaced
        and is_unasked
        and (reason := _reason_to_keep(replaced, stored_segments.originals(db, video.key), last))
    ):
        logger.debug("The transcript of %s is kept, because %s.", video.id, reason)
        checked = last.transcript.model_dump(include={"captions_signature", "captions_pending"})
        kept = (video.transcript or replaced).model_copy(
            update=checked | {"unchecked_gaps": False, "outlived_captions": True}
        )
        advice = f"The stored transcript is kept, because {reason}. To replace it, ingest with force=true."
        videos.set_notes(db, videos.update(db, video, transcript=kept), "replacement", [*last.notes, advice])
        return False
    for update in updates:
        video = _store_update(db, video, update)
    notes = []
    if replaced and video.transcript and video.transcript.digest != replaced.digest:
        same_captions = replaced.captions_signature == video.transcript.captions_signature
        if not (is_unasked and replaced.unchecked_gaps and same_captions):  # Filling its gaps only adds to it.
            origin = f"Whisper ({replaced.detail})" if replaced.source == "whisper" else replaced.detail
            notes.append(f"This transcript replaces an earlier one from {origin}.")
    videos.set_notes(db, video, "replacement", notes)
    return True


def remove(db: Database, video: Video) -> None:
    """Remove a video's segments, with the passages and the cached exports that were made from them."""
    stored_segments.clear_segments(db, video.key)
    passages.clear(db, video.key, "speech")
    videos.discard_exports(db, video.key)


def _store_update(db: Database, video: Video, update: TranscriptUpdate) -> Video:
    if update.append and video.transcript:
        last_start, _ = stored_segments.last_segment(db, video.key) or (-1, -1)
        new_segments = segments.tidy(update.segments, after=last_start)
        count = video.transcript.segment_count
        digest = video.transcript.digest
    else:
        remove(db, video)
        new_segments = segments.tidy(update.segments)
        count = 0
        digest = ""
    stored_segments.add_segments(db, video.key, new_segments)
    passages.append(db, video.key, "speech", indexing.speech(new_segments, update.transcript.language))
    for segment in new_segments:
        digest = hashlib.sha256(f"{digest}{segment.start}{segment.text}".encode()).hexdigest()[:16]
    fields = {"segment_count": count + len(new_segments), "digest": digest, "captions_beside": video.source.locator}
    fields |= {"corrections": 0, "last_correction": ""}  # The new segments have yet to be corrected.
    video = videos.update(db, video, transcript=update.transcript.model_copy(update=fields))
    return videos.set_notes(db, video, "speech", update.notes)


def _reason_to_keep(stored: Transcript, stored_segments: list[Segment], update: TranscriptUpdate) -> str | None:
    """Say why the stored transcript stays, or return None where the new captions replace it."""
    new = update.transcript
    if new.source != "captions":
        return "there are no usable captions now"
    old_words = terms.canonical(" ".join(segment.text for segment in stored_segments))
    new_words = terms.canonical(" ".join(segment.text for segment in update.segments))
    is_short = text.word_count(new_words) < _LEAST_SHARE * text.word_count(old_words)
    # The last word of a file that was cut off may be incomplete.
    is_part = set(new_words.split()[:-1]) <= set(old_words.split()) and new_words[:_OPENING_CHARACTERS] in old_words
    if is_short and (is_part or stored.source == "whisper"):
        return f"{new.detail} has less than half as many words"
    old_language = text.language_code(stored.language)
    if old_language and text.language_code(new.language) not in (None, old_language, new.spoken_language):
        return f"{new.detail} is in another language"
    if stored.source == "whisper" and new_words == old_words:
        return f"{new.detail} has the same words, without their times"
    return None
