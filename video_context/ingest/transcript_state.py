"""Whether a stored transcript is still the one that is wanted."""

from video_context.core import paths
from video_context.core.records import Transcript
from video_context.ingest.payloads import StageOptions
from video_context.sources import sidecars
from video_context.store.video_record import Video


def why_stale(video: Video, transcript: Transcript, options: StageOptions) -> str | None:
    """Say why the speech stage has to run although there is a whole transcript, or return None."""
    if transcript.outdated:
        return "the file has grown"
    if transcript.captions_pending:
        return "the site's captions could not be fetched last time"
    if options.whisper_fallback and transcript.unchecked_gaps:
        return "the gaps in its captions have not been transcribed"
    if asks_for_another(transcript, options):
        return "another source, language or track is asked for"
    if captions_changed(video):
        return "the captions beside the file have changed"
    return None


def asks_for_another(transcript: Transcript, options: StageOptions) -> bool:
    """Tell whether the caller wants a transcript other than the stored one."""
    tracks_in_use = transcript.tracks_in_use or transcript.asked_tracks
    return (
        options.force
        or (options.force_whisper and transcript.source == "captions")
        or options.language not in (None, transcript.asked_language, transcript.language)
        or options.audio_tracks not in (None, tracks_in_use)
    )


def captions_changed(video: Video) -> bool:
    """Tell whether the transcript's own captions have changed. Those beside a copy count only if it has no words."""
    transcript = video.transcript
    if not transcript or video.source.kind != "local":
        return False
    path = paths.from_uri(video.source.locator)
    if not path.exists():
        return False
    signature = sidecars.find(path).signature
    if signature == transcript.captions_signature or transcript.whisper_forced:
        return False
    return transcript.captions_beside == video.source.locator or bool(signature and not transcript.segment_count)
