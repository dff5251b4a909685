"""Listening to each of a file's audio tracks: where it has speech, and how it relates to the others."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from video_context.core.records import Progress, Span
from video_context.core.spans import merge_spans
from video_context.extractors.speech import channels, delays, windows
from video_context.extractors.speech.windows import Window
from video_context.media import audio, mixing
from video_context.media.audio import RATE, Samples
from video_context.media.container import Damage
from video_context.media.probe import Media, Track

_BLOCK_SECONDS = 30
_CHUNK = RATE // 2  # samples over which the gain from one track to another is measured
_MOST_DELAY = RATE // 5  # samples between two encodings of the same sound
_ACTIVE_POWER = 0.01  # The gain is not measured in chunks with less than this share of the loudest one's power.
_LEAST_GAIN = 0.24  # A track that is quieter than this in another is crosstalk there, not part of a mix.
_LACKING_POWER = 0.1  # A band with less than this share of its expected power is missing from a mix.
_MOST_LACKING = 0.02  # Lossy coding can drop this share of a chunk's power.
_INDEPENDENT_SAMPLES = 100  # A chunk has about this many, which sets how noisy a measured gain is.
# Shares of the shorter and of the longer track's speech. People who talk with each other overlap far less.
_SIMULTANEOUS, _SIMULTANEOUS_OF_LONGER = 0.6, 0.25
_SETTLED_SECONDS = 20  # of speech, after which a dub or a commentary is not decoded further


class _Presence(NamedTuple):
    """How one track's sound shows in another, for each chunk of a block."""

    products: Samples  # of the two waveforms
    lacking: Samples  # the share of its power that the other has no trace of


@dataclass(eq=False)
class Survey:
    """What listening to one track has shown."""

    number: int
    track: Track
    language: str | None
    is_timecode: bool
    delay: float  # by which it is read ahead
    speech: list[Span] = field(default_factory=list)
    blocks_with_speech: int = 0
    # For each other track, a window of this one's speech from the block in which both speak most.
    samples: dict[int, Window] = field(default_factory=dict)
    power: list[Samples] = field(default_factory=list)  # of each chunk
    # By the other track's number, and then by block.
    found_in: defaultdict[int, dict[int, _Presence]] = field(default_factory=lambda: defaultdict(dict))
    # By the other track's number: how much later this one is, in each block in which both have the same voice.
    later_than: defaultdict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.speech)

    def seconds_apart_from(self, others: list["Survey"]) -> float:
        """Of its speech, during which none of the others has any."""
        theirs = [span for other in others for span in other.speech]
        together = sum(end - start for start, end in merge_spans(self.speech + theirs))
        return together - sum(end - start for start, end in merge_spans(theirs))


Preference = Callable[[Survey], tuple[bool, ...]]


def survey_tracks(
    media: Media, read_ahead: dict[int, float], preference: Preference, progress: Progress
) -> list[Survey]:
    """Listen to all tracks side by side. `read_ahead` has the delays that are known, by track number."""
    surveys = []
    for number, track in enumerate(media.audio, 1):
        is_timecode = set(audio.timecode_channels(media.path, track.stream)) == {True}
        surveys.append(Survey(number, track, track.language, is_timecode, read_ahead.get(number, 0)))
    _listen(media, surveys, preference, progress)
    return surveys


def _listen(media: Media, surveys: list[Survey], preference: Preference, progress: Progress) -> None:
    readers = {
        survey: audio.read_channels(
            media.path, [audio.AlignedStream(survey.track.stream, survey.delay)], 0, math.inf, Damage(), _BLOCK_SECONDS
        )
        for survey in surveys
    }
    number = 0
    while readers:
        progress(0)
        sounding: dict[Survey, Samples] = {}
        speaking: dict[Survey, Window] = {}
        for survey, reader in list(readers.items()):
            block = next(reader, None)
            if block is None:
                del readers[survey]
                block = np.zeros((0, 1), np.float32)
            for pieces in windows.speech_in(block, number * _BLOCK_SECONDS):
                survey.speech += [piece.span for piece in pieces]
                speaking[survey] = max([speaking.get(survey, ()), *windows.pack(pieces)], key=windows.length)
            if survey in speaking:
                survey.blocks_with_speech += 1
            mono = np.pad(mixing.mono(block), (0, _BLOCK_SECONDS * RATE - len(block)))
            survey.power.append(np.square(mono).reshape(-1, _CHUNK).sum(axis=1))
            if np.abs(mono).max() >= channels.DIGITAL_SILENCE:
                sounding[survey] = mono
        _compare(sounding, number)
        _keep_samples(speaking)
        _measure_delays({survey: samples for survey, samples in sounding.items() if survey in speaking})
        number += 1
        # A film's dubs show themselves in its first scene, so the rest of them is not decoded.
        main = min(surveys, key=preference)
        for survey in list(readers):
            if survey is not main and min(survey.seconds, main.seconds) >= _SETTLED_SECONDS:
                is_dub = tagged_differently(survey, main) and simultaneous(survey, main)
                if is_dub or (survey.track.aside and not main.track.aside):
                    del readers[survey]
                    if list(readers) == [main]:
                        readers.clear()
    for survey in surveys:
        survey.speech = merge_spans(survey.speech)


def _keep_samples(speaking: dict[Survey, Window]) -> None:
    """Languages are compared at the same moment, when two microphones in one room hear the same one."""
    for one, other in combinations(speaking, 2):
        earlier = one.samples.get(other.number, ()), other.samples.get(one.number, ())
        if min(map(windows.length, (speaking[one], speaking[other]))) > min(map(windows.length, earlier)):
            one.samples[other.number] = speaking[one]
            other.samples[one.number] = speaking[other]


def _measure_delays(speaking: dict[Survey, Samples]) -> None:
    for one, other in combinations(speaking, 2):
        if (delay := delays.between(speaking[one], speaking[other])) is not None:
            other.later_than[one.number].append(delay)
            one.later_than[other.number].append(-delay)


def _compare(sounding: dict[Survey, Samples], block: int) -> None:
    """Record how much of each track is in each other one, at the delay that aligns them best."""
    spectra = {survey: np.fft.rfft(samples) for survey, samples in sounding.items()}
    for one, other in combinations(sounding, 2):
        cross = spectra[one] * spectra[other].conj()
        # Half whitened, so that a hum or a held note does not decide the delay.
        by_delay = np.roll(np.fft.irfft(cross / np.sqrt(np.abs(cross) + 1e-9)), _MOST_DELAY)[: 2 * _MOST_DELAY]
        delay = int(np.abs(by_delay).argmax()) - _MOST_DELAY
        for first, second, shift in ((one, other, delay), (other, one, -delay)):
            second.found_in[first.number][block] = _presence(sounding[second], np.roll(sounding[first], -shift))


def _presence(part: Samples, whole: Samples) -> _Presence:
    products = (part * whole).reshape(-1, _CHUNK).sum(axis=1)
    gain = abs(float(products.sum())) / float(np.square(part).sum())
    own = _spectrogram(part)
    if gain < _LEAST_GAIN / 2:
        return _Presence(products, np.ones_like(products))
    # Other sound in the whole only adds to a band. A band that is far weaker there holds something that it lacks.
    lacking = own * (_spectrogram(whole) < _LACKING_POWER * gain**2 * own)
    return _Presence(products, lacking.sum(axis=(1, 2)) / (own.sum(axis=(1, 2)) + 1e-12))


def _spectrogram(samples: Samples) -> Samples:
    """Power by chunk, eighth of a second and band of 32 Hz."""
    frames = samples.reshape(-1, 4, 4, _CHUNK // 16) * np.hanning(_CHUNK // 16).astype(np.float32)
    return np.asarray(np.square(np.abs(np.fft.rfft(frames))).sum(axis=2))


def holds(whole: Survey, part: Survey) -> bool:
    """Whether all of one track's sound is in the other, at one gain: as a copy, or as part of a mix."""
    known = part.found_in[whole.number]
    if not known:
        return False
    silence = np.zeros_like(part.power[0])
    blocks = range(len(part.power))
    own = np.concatenate(part.power)
    theirs = np.concatenate([whole.power[block] if block < len(whole.power) else silence for block in blocks])
    presences = [known.get(block, _Presence(silence, silence + 1)) for block in blocks]
    products = np.abs(np.concatenate([presence.products for presence in presences]))
    lacking = np.concatenate([presence.lacking for presence in presences])
    # Speech counts however quiet it is, so that a soft voice on this track alone is not missed.
    active = own > _ACTIVE_POWER * own.max()
    for start, end in part.speech:
        low, high = math.ceil((start + windows.PAD_SECONDS) * RATE / _CHUNK), int(end * RATE / _CHUNK)
        if high > low:
            active[low + own[low:high].argmax()] = True
    if lacking[active].max() > _MOST_LACKING:
        return False
    gains = products[active] / own[active]
    usual = float(np.average(gains, weights=own[active]))
    others = np.maximum(theirs[active] - gains * products[active], 0)
    allowed = usual / 2 + 4 * np.sqrt(others / own[active] / _INDEPENDENT_SAMPLES)
    explained = np.square(products[active].sum()) / (own[active].sum() * theirs[active].sum() + 1e-12)
    by_chance = 4 / _INDEPENDENT_SAMPLES
    return bool(usual >= _LEAST_GAIN and explained > by_chance and (np.abs(gains - usual) <= allowed).all())


def tagged_differently(one: Survey, other: Survey) -> bool:
    """Whether the file gives the two tracks different languages."""
    return bool(one.track.language and other.track.language and one.track.language != other.track.language)


def simultaneous(one: Survey, other: Survey) -> bool:
    """Whether the two tracks speak at the same moments, as versions of one programme do."""
    shared = one.seconds - one.seconds_apart_from([other])
    shorter, longer = sorted([one.seconds, other.seconds])
    return shared > 0 and shared >= max(_SIMULTANEOUS * shorter, _SIMULTANEOUS_OF_LONGER * longer)
