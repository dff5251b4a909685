"""Encoding an edit's sound so that its true peaks, once decoded, stay under the ceiling."""

from collections.abc import Iterator
from pathlib import Path

from video_context.core.records import Progress
from video_context.edit import soundcheck
from video_context.edit.assembly import Assembly
from video_context.media import peaks, writing
from video_context.media.audio import Samples

_KEPT_SAMPLE_RATES = (16_000, 22_050, 24_000, 32_000, 44_100)  # Any other becomes 48 kHz.
_METER_HEADROOM_DB = 0.1  # under the ceiling, since meters differ by that much
_USUAL_CODEC_OVERSHOOT_DB = 1.2  # AAC and MP3 raise peaks, usually by less than this.
_LARGEST_CODEC_OVERSHOOT_DB = 5
_SOUND_PASSES = 5  # each with a lower limit, until the encoded sound is under the ceiling


def write(assembly: Assembly, path: Path, suffix: str, progress: Progress) -> soundcheck.Meter:
    """Limit and encode the sound, and again with a lower limit if the codec has raised its peaks too far.

    Returns the measurements of what went into the encoder.
    """
    timeline = assembly.timeline
    formats = [source.format for source in timeline.used_sources if source.format.channels]
    rate = formats[0].sample_rate if formats and formats[0].sample_rate in _KEPT_SAMPLE_RATES else 48_000
    channels = min(2, max((form.channels for form in formats), default=2))
    lossy = suffix in writing.LOSSY

    def blocks(meter: soundcheck.Meter, limit: float, until_limited: bool) -> Iterator[Samples]:
        for block in meter.passing(peaks.limited(assembly.sound(rate, channels), rate, limit)):
            progress(meter.seconds / timeline.seconds(timeline.length))
            yield block
            if until_limited and is_limited(meter):
                return

    def is_limited(meter: soundcheck.Meter) -> bool:
        return meter.peak_dbtp > peaks.CEILING_DBTP - 2 * _METER_HEADROOM_DB

    limit = peaks.CEILING_DBTP - _METER_HEADROOM_DB
    for attempt in range(_SOUND_PASSES):
        # Sound that reaches the limit is sure to pass it in a lossy codec, so that first pass is given up at once.
        is_trial = lossy and attempt == 0
        written = soundcheck.Meter(rate)
        writing.write_sound(path, suffix, rate, channels, blocks(written, limit, is_trial))
        if is_trial and is_limited(written):
            limit -= _USUAL_CODEC_OVERSHOOT_DB
            continue
        if not lossy or written.peak_dbtp < peaks.CEILING_DBTP - _LARGEST_CODEC_OVERSHOOT_DB:
            break
        encoded = soundcheck.measure(path, progress)
        if not encoded or encoded.peak_dbtp <= peaks.CEILING_DBTP:
            break
        excess = encoded.peak_dbtp - peaks.CEILING_DBTP
        limit = min(limit, written.peak_dbtp) - excess - _USUAL_CODEC_OVERSHOOT_DB / 2
    return written
