"""Telling whether one track's sound is in another: as a copy, or as part of a mix.

The first track is called the part, and the second the whole. Both are compared in chunks of half a second.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.core.records import Span
from video_context.extractors.speech import windows
from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ContainmentParameters:
    """How two tracks are compared, and how closely the part must show in the whole."""

    chunk_samples: int = RATE // 2  # over which the gain from the part to the whole is measured
    spectra_per_chunk: int = 4  # each for an eighth of a second
    frames_per_spectrum: int = 4  # which are summed against noise, and give bands of 32 Hz
    max_delay_samples: int = RATE // 5  # between two encodings of the same sound
    active_share: float = 0.01  # The gain is not measured in chunks with less than this share of the greatest power.
    min_gain: float = 0.24  # A part that is quieter than this in the whole is crosstalk there, not part of a mix.
    min_block_gain: float = 0.12  # In a block with less the part counts as missing, which spares a spectrogram.
    missing_band_share: float = 0.1  # A band with less than this share of its expected power is missing from a mix.
    max_missing_share: float = 0.02  # Lossy coding can drop this share of a chunk's power.
    independent_samples: int = 100  # A chunk has about this many, which sets how noisy a measured gain is.
    # A chunk's gain may differ from the usual one by this share of it, plus so many standard errors.
    gain_tolerance: float = 0.5
    gain_standard_errors: float = 4
    min_explained_share: float = 0.04  # of the whole's power. Unrelated sound explains this much by chance.


PARAMETERS = ContainmentParameters()


class Presence(NamedTuple):
    """How the part shows in the whole, for each chunk of one block."""

    products: Samples  # of the two waveforms
    missing: Samples  # the share of the part's power that the whole has no trace of


def chunk_power(samples: Samples) -> Samples:
    """Return the sum of squares of each chunk."""
    return _sum_by_chunk(np.square(samples))


def _sum_by_chunk(values: Samples) -> Samples:
    return np.asarray(values.reshape(-1, PARAMETERS.chunk_samples).sum(axis=1))


def compare_tracks(blocks: dict[int, Samples]) -> Iterator[tuple[int, int, Presence]]:
    """Take one mono block by track number, and yield each part's number, each whole's number and the presence."""
    spectra = {number: np.fft.rfft(samples) for number, samples in blocks.items()}
    reach = PARAMETERS.max_delay_samples
    for one, other in combinations(blocks, 2):
        cross = spectra[one] * spectra[other].conj()
        # Half whitened, so that a hum or a held note does not decide the delay.
        by_delay = np.roll(np.fft.irfft(cross / np.sqrt(np.abs(cross) + 1e-9)), reach)[: 2 * reach]
        delay = int(np.abs(by_delay).argmax()) - reach
        yield other, one, _presence(blocks[other], np.roll(blocks[one], -delay))
        yield one, other, _presence(blocks[one], np.roll(blocks[other], delay))


def _presence(part: Samples, whole: Samples) -> Presence:
    products = _sum_by_chunk(part * whole)
    gain = abs(float(products.sum())) / float(np.square(part).sum())
    if gain < PARAMETERS.min_block_gain:
        return Presence(products, np.ones_like(products))
    bands = _spectrogram(part)
    # Other sound in the whole only adds to a band. A band that is far weaker there holds something that it lacks.
    missing = np.where(_spectrogram(whole) < PARAMETERS.missing_band_share * gain**2 * bands, bands, 0)
    return Presence(products, missing.sum(axis=(1, 2)) / (bands.sum(axis=(1, 2)) + 1e-12))


def _spectrogram(samples: Samples) -> Samples:
    """Return the power by chunk, by spectrum within the chunk, and by band."""
    spectra = PARAMETERS.spectra_per_chunk
    frames = PARAMETERS.frames_per_spectrum
    frame_samples = PARAMETERS.chunk_samples // (spectra * frames)
    windowed = samples.reshape(-1, spectra, frames, frame_samples) * np.hanning(frame_samples).astype(np.float32)
    return np.asarray(np.square(np.abs(np.fft.rfft(windowed))).sum(axis=2))


def is_contained(
    part_power: list[Samples], part_speech: list[Span], whole_power: list[Samples], presences: dict[int, Presence]
) -> bool:
    """Tell whether all of the part's sound is in the whole, at one gain.

    The powers are `chunk_power` of each block, and `presences` has those blocks, by index, in which both have sound.
    """
    if not presences:
        return False
    silence = np.zeros_like(part_power[0])
    absence = Presence(products=silence, missing=np.ones_like(silence))
    blocks = range(len(part_power))
    part = np.concatenate(part_power)
    active = _active_chunks(part, part_speech)
    part = part[active]
    whole = np.concatenate([whole_power[block] if block < len(whole_power) else silence for block in blocks])[active]
    products = np.abs(np.concatenate([presences.get(block, absence).products for block in blocks]))[active]
    missing = np.concatenate([presences.get(block, absence).missing for block in blocks])[active].max()
    if missing > PARAMETERS.max_missing_share:
        logger.debug("One track is not in the other, which lacks %.2f of its power in some chunk.", missing)
        return False
    gains = products / part
    usual_gain = float(np.average(gains, weights=part))
    other_sound = np.maximum(whole - gains * products, 0)
    standard_errors = np.sqrt(other_sound / part / PARAMETERS.independent_samples)
    allowed = PARAMETERS.gain_tolerance * usual_gain + PARAMETERS.gain_standard_errors * standard_errors
    is_steady = bool((np.abs(gains - usual_gain) <= allowed).all())
    explained = np.square(products.sum()) / (part.sum() * whole.sum() + 1e-12)
    logger.debug(
        "One track shows in the other at %s gain of %.2f, and explains %.2f of its power.",
        "a steady" if is_steady else "an unsteady",
        usual_gain,
        explained,
    )
    return bool(usual_gain >= PARAMETERS.min_gain and explained > PARAMETERS.min_explained_share and is_steady)


def _active_chunks(power: Samples, speech: list[Span]) -> NDArray[np.bool_]:
    """Mark the loud chunks, and the loudest of each piece of speech, so that a soft voice is not missed."""
    active: NDArray[np.bool_] = power > PARAMETERS.active_share * power.max()
    for start, end in speech:
        low = math.ceil((start + windows.PARAMETERS.pad_seconds) * RATE / PARAMETERS.chunk_samples)
        high = int(end * RATE / PARAMETERS.chunk_samples)
        if high > low:
            active[low + power[low:high].argmax()] = True
    return active
