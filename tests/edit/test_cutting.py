"""Where cuts go, given words and levels that are made up, so that every right answer is known."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.clips import timeline_of
from video_context.core.records import Metadata, Word
from video_context.edit import boundaries, captions, cutting, recipes


def speech_of(seconds, sounds, heard, floor_db=-70):
    """`sounds` are (start, end, dB), and `heard` is where Whisper put each word."""
    levels = np.full(round(100 * seconds), floor_db, np.float32)
    for start, end, level in sounds:
        levels[round(100 * start) : round(100 * end)] = level
    words = [Word(start, end, f" {text}") for start, end, text in heard]
    return boundaries.Speech(boundaries.fit_to_sound(words, levels, boundaries.find_pauses(levels)), words, [], levels)


def spans(speech):
    return [(word.start, word.end) for word in speech.words]


def plan_for(speech, *finders, rate=25):
    seconds = len(speech.levels) / 100
    video = SimpleNamespace(about=Metadata(title="", duration=seconds))
    timeline = timeline_of([{"op": "add", "video_id": "v"}], seconds, Fraction(rate))
    return cutting.plan(timeline, lambda _: video, lambda _: speech, list(finders))


def cuts(plan):
    return [(cut.start_seconds, cut.end_seconds) for cut in plan.cuts]


@pytest.mark.parametrize("and_ends", [2.25, 1.7], ids=["stretched over the pause", "left before the pause"])
def test_a_word_keeps_the_tail_that_whisper_gave_to_the_next(and_ends):
    sounds = [(0.5, 1.7, -20), (2.15, 2.35, -20), (2.38, 3, -20)]
    speech = speech_of(4, sounds, [(0, 1.48, "recorder"), (1.48, and_ends, "and"), (2.28, 2.8, "join.")])
    assert spans(speech) == [pytest.approx(span, abs=0.025) for span in [(0.5, 1.7), (2.15, 2.37), (2.37, 3)]]
    ((start, end),) = cuts(plan_for(speech, recipes.deleting(["and join"])))
    assert 1.75 < start < 2.15 and end > 3.05


def test_a_deleted_code_goes_with_its_pauses_and_its_last_digit():
    sounds = [(0.2, 0.8, -20), (1, 1.5, -20), (1.9, 2.4, -20), (2.8, 3.3, -20), (4, 4.6, -20)]
    speech = speech_of(5, sounds, [(0.2, 0.7, "Dial"), (1, 3, "4-4-7."), (4, 4.5, "Now")])
    ((start, end),) = cuts(plan_for(speech, recipes.deleting(["4-4-7"])))
    assert 0.8 < start < 1 and 3.3 < end < 4


def test_words_part_at_the_dip_between_them_and_not_at_a_closure_inside_one():
    sounds = [(0.5, 1.7, -20), (0.95, 1, -45), (1.25, 1.3, -45)]
    speech = speech_of(3, sounds, [(0.5, 1.06, "sidebar"), (1.06, 1.6, "you")])
    assert 1.25 <= speech.words[0].end == speech.words[1].start <= 1.3


def test_a_word_too_soft_to_end_a_silence_is_not_cut():
    speech = speech_of(6, [(0, 1, -20), (5, 6, -20)], [(0, 1, "Loud."), (2.8, 3.2, "Soft."), (5, 6, "Loud.")])
    assert cuts(plan_for(speech, recipes.silences(0.15))) == [(1.16, 2.8), (3.2, 4.84)]


@pytest.mark.parametrize(("level", "expected"), [(-45, [(0, 1.84)]), (-22, [(0, 0.64), (1.08, 1.84)])])
def test_a_breath_between_two_silences_goes_with_them_and_a_loud_sound_stays(level, expected):
    speech = speech_of(5, [(0.8, 0.9, level), (2, 5, -20)], [(2, 5, "Welcome.")])
    assert cuts(plan_for(speech, recipes.silences(0.15))) == expected


def test_a_recording_without_speech_is_never_thrown_away_in_silence():
    chime = plan_for(speech_of(15, [(7, 8, -20)], []), recipes.silences(0.15))
    assert not chime.batch and not chime.cuts and "left whole" in chime.warnings[0]
    music = plan_for(speech_of(15, [(0, 7, -20), (8, 15, -20)], []), recipes.silences(0.15))
    assert len(music.cuts) == 1 and "No speech was found" in music.warnings[0]
    one_word = plan_for(speech_of(15, [(7, 8, -20)], [(7, 8, "Done.")]), recipes.silences(0.15))
    assert len(one_word.cuts) == 2 and "Little is said" in one_word.warnings[0]
    unquoted = plan_for(speech_of(15, [(0, 15, -20)], []), recipes.keeping(["elsewhere"]))
    assert "100% of it is cut" in unquoted.warnings[0]


def test_a_word_shorter_than_a_frame_is_said_to_stay():
    sounds = [(0, 1.08, -20), (1.1, 1.3, -20), (1.32, 3, -20)]
    speech = speech_of(4, sounds, [(0, 1.05, "Hippopotamus"), (1.05, 1.27, "a"), (1.27, 3, "Hippopotamuses")])
    plan = plan_for(speech, recipes.deleting(["a"]), rate=1)
    assert not plan.cuts and "'a' is not cut" in plan.warnings[0]


SOUNDS = st.lists(st.tuples(st.sampled_from([0, 0.03, 0.15, 0.7]), st.floats(0.02, 0.8), st.integers(-50, -10)))
HEARD = st.lists(
    st.tuples(st.sampled_from([0, -0.2, 0.1, 0.6]), st.sampled_from([0, 0.02, 0.2, 1]), st.sampled_from(["a", "b."])),
    max_size=14,
)


def laid_out(steps):
    """Each (gap, length, value) as (start, end, value). No start lies before the previous one."""
    spans = [(0, 0, None)]
    for gap, length, value in steps:
        start = max(spans[-1][0], spans[-1][1] + gap)
        spans.append((start, start + length, value))
    return spans[1:]


@given(SOUNDS, HEARD, st.sampled_from([5, 25, Fraction(30000, 1001)]))
def test_any_word_times_give_words_in_order_and_plans_that_apply(sounds, heard, rate):
    speech = speech_of(6, laid_out(sounds), laid_out(heard))
    edges = [time for span in spans(speech) for time in span]
    assert edges == sorted(edges)
    for finder in (recipes.silences(0), recipes.deleting(["a"]), recipes.keeping(["b"])):
        plan = plan_for(speech, finder, rate=rate)
        timeline = timeline_of([{"op": "add", "video_id": "v"}, *plan.batch], 6, Fraction(rate))
        cues = captions.plan(timeline, lambda _: speech)
        timeline.apply(cues.batch, 2)
        assert bool(timeline.captions()) == bool(cues.cuts)
