"""Cutting a recording into blocks of speech that can be transcribed, stored and resumed one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from video_context.core.spans import merge_spans
from video_context.extractors.speech.voice_activity import find_speech
from video_context.extractors.speech.windows import WINDOW_SECONDS, Piece, Window, pack
from video_context.media.audio import RATE, Samples


@dataclass(frozen=True)
class BlockParameters:
    """How long a block is, and where it may end."""

    max_seconds: float = 300  # bounds memory, and how much work an interruption loses
    max_channel_seconds: float = 1800  # summed over the channels, which bounds the memory that many of them take
    min_seconds: float = 3 * WINDOW_SECONDS  # however many channels, since its last window may go to the next block
    cut_off_seconds: float = 1  # Speech that ends this close to the block's end may go on after it.


PARAMETERS = BlockParameters()


class SpeechBlock(NamedTuple):
    """Windows that depend on nothing before the block's start, so that a run can resume at its `end`."""

    signals: list[list[Window]]  # for each distinct signal with speech, such as each side of a call
    end: float


def split_into_blocks(audio: Iterator[Samples], start: float) -> Iterator[SpeechBlock]:
    """Yield consecutive blocks of sound that begins at `start` seconds, and has a column for each channel."""
    buffered: list[Samples] = []
    count = 0
    for samples in audio:
        buffered.append(samples if samples.ndim == 2 else samples[:, None])
        count += len(samples)
        size = _block_samples(channel_count=buffered[0].shape[1])
        if count >= size:
            sound = np.concatenate(buffered)
            block = _end_in_a_pause(find_speech(sound[:size], start), start, start + size / RATE)
            yield block
            buffered = [sound[round((block.end - start) * RATE) :]]
            start = block.end
            count = len(buffered[0])
    signals = find_speech(np.concatenate(buffered), start) if buffered else []
    yield SpeechBlock([pack(pieces) for pieces in signals], start + count / RATE)


def _block_samples(channel_count: int) -> int:
    seconds = max(PARAMETERS.min_seconds, PARAMETERS.max_channel_seconds / channel_count)
    return round(min(PARAMETERS.max_seconds, seconds) * RATE)


def _end_in_a_pause(signals: list[list[Piece]], start: float, end: float) -> SpeechBlock:
    """Leave the last speech to the next block, since its window may have room for more, or end in mid-word."""
    middle = (start + end) / 2
    if len(signals) != 1:
        speech_starts = [low for low, _ in merge_spans([piece.span for pieces in signals for piece in pieces])]
        if speech_starts and speech_starts[-1] > middle:
            end = speech_starts[-1]
        packed = [pack([piece for piece in pieces if piece.start < end]) for pieces in signals]
        return SpeechBlock([windows for windows in packed if windows], end)
    *windows, last_window = pack(signals[0])
    if last_window[0].start > middle:
        end = last_window[0].start
        last_window = ()
    elif last_window[-1].end > end - PARAMETERS.cut_off_seconds:
        end = last_window[-1].start
        last_window = last_window[:-1]
    if last_window:
        windows.append(last_window)
    return SpeechBlock([windows] if windows else [], end)
