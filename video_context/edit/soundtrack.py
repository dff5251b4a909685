"""Encoding an edit's sound so that its true peaks, once decoded, stay under the ceiling."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from video_context.core.records import Progress
from video_context.edit import sound_check
from video_context.edit.assembly import Assembly
from video_context.media import peaks, writing
from video_context.media.audio import Samples

logger = logging.getLogger(__name__)

_KEPT_SAMPLE_RATES = (16_000, 22_050, 24_000, 32_000, 44_100)
_USUAL_SAMPLE_RATE = 48_000  # Any other rate becomes this one.


@dataclass(frozen=True)
class HeadroomParameters:
    """How far under the ceiling the limiter is set, so that the decoded sound stays under it."""

    meter_db: float = 0.1  # Meters differ by this much.
    usual_overshoot_db: float = 1.2  # AAC and MP3 raise peaks, usually by less than this.
    largest_overshoot_db: float = 5  # Sound with more headroom is not decoded again to check.
    passes: int = 5  # each with a lower limit, until the encoded sound is under the ceiling


PARAMETERS = HeadroomParameters()


def write(assembly: Assembly, path: Path, suffix: str, progress: Progress) -> sound_check.SoundMeter:
    """Limit and encode the sound, and again with a lower limit if the codec has raised its peaks too far.

    Returns the measurements of what went into the encoder.
    """
    timeline = assembly.timeline
    formats = [source.format for source in timeline.used_sources if source.format.channels]
    rate = formats[0].sample_rate if formats and formats[0].sample_rate in _KEPT_SAMPLE_RATES else _USUAL_SAMPLE_RATE
    channels = min(2, max((media_format.channels for media_format in formats), default=2))
    lossy = suffix in writing.LOSSY

    def blocks(meter: sound_check.SoundMeter, limit: float, until_limited: bool) -> Iterator[Samples]:
        for block in meter.pass_through(peaks.limited(assembly.sound(rate, channels), rate, limit)):
            progress(meter.seconds / timeline.seconds(timeline.length))
            yield block
            if until_limited and is_limited(meter):
                return

    def is_limited(meter: sound_check.SoundMeter) -> bool:
        return meter.peak_dbtp > peaks.CEILING_DBTP - 2 * PARAMETERS.meter_db

    limit = peaks.CEILING_DBTP - PARAMETERS.meter_db
    for attempt in range(PARAMETERS.passes):
        # Sound that reaches the limit is sure to pass it in a lossy codec, so that first pass is given up at once.
        is_trial = lossy and attempt == 0
        written = sound_check.SoundMeter(rate)
        writing.write_sound(path, suffix, rate, channels, blocks(written, limit, is_trial))
        if is_trial and is_limited(written):
            logger.debug("The sound reaches %.1f dBTP, so the limit is lowered for the codec.", written.peak_dbtp)
            limit -= PARAMETERS.usual_overshoot_db
            continue
        if not lossy or written.peak_dbtp < peaks.CEILING_DBTP - PARAMETERS.largest_overshoot_db:
            break
        encoded = sound_check.measure(path, progress)
        if not encoded or encoded.peak_dbtp <= peaks.CEILING_DBTP:
            break
        excess = encoded.peak_dbtp - peaks.CEILING_DBTP
        limit = min(limit, written.peak_dbtp) - excess - PARAMETERS.usual_overshoot_db / 2
        logger.debug("The encoded sound is %.2f dB over the ceiling, so the limit becomes %.2f dBTP.", excess, limit)
    return written
