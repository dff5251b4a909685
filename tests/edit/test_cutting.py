"""Where cuts go, given words and levels that are made up, so that every right answer is known."""

from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.clips import timeline_of
from video_context.core.records import Metadata, Transcript, Word
from video_context.edit import auto_captions, cutting, recipes, word_boundaries


def speech_of(seconds, sounds, transcribed, floor_db=-70):
    """`sounds` are (start, end, dB), and `transcribed` is where Whisper put each word."""
    levels = np.full(round(100 * seconds), floor_db, np.float32)
    for start, end, level in sounds:
        levels[round(100 * start) : round(100 * end)] = level
    words = [Word(start, end, f" {text}") for start, end, text in transcribed]
    return word_boundaries.TimedSpeech(
        word_boundaries.fit_to_sound(words, levels, word_boundaries.find_pauses(levels)), words, [], levels
    )


def spans(speech):
    return [(word.start, word.end) for word in speech.words]


def plan_for(speech, *finders, rate=25):
    seconds = len(speech.levels) / 100
    video = SimpleNamespace(
        about=Metadata(title="", duration=seconds), transcript=Transcript(source="whisper", detail="", language="en")
    )
    timeline = timeline_of([{"op": "add", "video_id": "v"}], seconds, Fraction(rate))
    return cutting.plan_removals(timeline, lambda _: video, lambda _: speech, list(finders))


def cuts(plan):
    return [(cut.start_seconds, cut.end_seconds) for cut in plan.cuts]


@pytest.mark.parametrize("and_ends", [2.25, 1.7], ids=["stretched over the pause", "left before the pause"])
def test_a_word_keeps_the_tail_that_whisper_gave_to_the_next(and_ends):
    sounds = [(0.5, 1.7, -20), (2.15, 2.35, -20), (2.38, 3, -20)]
    speech = speech_of(4, sounds, [(0, 1.48, "recorder"), (1.48, and_ends, "and"), (2.28, 2.8, "join.")])
    assert spans(speech) == [pytest.approx(span, abs=0.025) for span in [(0.5, 1.7), (2.15, 2.37), (2.37, 3)]]
    ((start, end),) = cuts(plan_for(speech, recipes.quote_finder(["and join"])))
    assert 1.75 < start < 2.15 and end > 3.05


def test_a_deleted_code_goes_with_its_pauses_and_its_last_digit():
    sounds = [(0.2, 0.8, -20), (1, 1.5, -20), (1.9, 2.4, -20), (2.8, 3.3, -20), (4, 4.6, -20)]
    speech = speech_of(5, sounds, [(0.2, 0.7, "Dial"), (1, 3, "4-4-7."), (4, 4.5, "Now")])
    ((start, end),) = cuts(plan_for(speech, recipes.quote_finder(["4-4-7"])))
    assert 0.8 < start < 1 and 3.3 < end < 4


def test_words_part_at_the_dip_between_them_and_not_at_a_closure_inside_one():
    sounds = [(0.5, 1.7, -20), (0.95, 1, -45), (1.25, 1.3, -45)]
    speech = speech_of(3, sounds, [(0.5, 1.06, "sidebar"), (1.06, 1.6, "you")])
    assert 1.25 <= speech.words[0].end == speech.words[1].start <= 1.3


def test_a_word_too_soft_to_end_a_silence_is_not_cut():
    speech = speech_of(6, [(0, 1, -20), (5, 6, -20)], [(0, 1, "Loud."), (2.8, 3.2, "Soft."), (5, 6, "Loud.")])
    assert cuts(plan_for(speech, recipes.silence_finder(0.15))) == [(1.16, 2.8), (3.2, 4.84)]


@pytest.mark.parametrize(("level", "expected"), [(-45, [(0, 1.84)]), (-22, [(0, 0.64), (1.08, 1.84)])])
def test_a_breath_between_two_silences_goes_with_them_and_a_loud_sound_stays(level, expected):
    speech = speech_of(5, [(0.8, 0.9, level), (2, 5, -20)], [(2, 5, "Welcome.")])
    assert cuts(plan_for(speech, recipes.silence_finder(0.15))) == expected


def test_a_recording_without_speech_is_never_thrown_away_in_silence():
    chime = plan_for(speech_of(15, [(7, 8, -20)], []), recipes.silence_finder(0.15))
    assert not chime.batch and not chime.cuts and "left whole" in chime.warnings[0]
    music = plan_for(speech_of(15, [(0, 7, -20), (8, 15, -20)], []), recipes.silence_finder(0.15))
    assert len(music.cuts) == 1 and "No speech was found" in music.warnings[0]
    one_word = plan_for(speech_of(15, [(7, 8, -20)], [(7, 8, "Done.")]), recipes.silence_finder(0.15))
    assert len(one_word.cuts) == 2 and "Little is said" in one_word.warnings[0]
    unquoted = plan_for(speech_of(15, [(0, 15, -20)], []), recipes.all_but_quotes_finder(["elsewhere"]))
    assert "100% of it is cut" in unquoted.warnings[0]


def test_fillers_are_cut_between_their_neighbours_whether_or_not_the_transcript_has_them():
    words = [(0.2, 1, "So"), (1.4, 1.8, "um,"), (2.2, 3, "we"), (4.2, 5, "went.")]
    unwritten = Word(3.4, 3.8, " uh")
    speech = speech_of(6, [(start, end, -20) for start, end, _ in [*words, unwritten]], words)
    plan = plan_for(replace(speech, fillers=[unwritten]), recipes.find_disfluencies)
    assert [(cut.reason, cut.words) for cut in plan.cuts] == [("filler", "um,"), ("filler", "uh")]
    first, second = plan.cuts
    assert 1 < first.start_seconds <= 1.4 and 1.8 <= first.end_seconds < 2.2
    assert 3 < second.start_seconds <= 3.4 and 3.8 <= second.end_seconds < 4.2


def test_a_word_shorter_than_a_frame_is_said_to_stay():
    sounds = [(0, 1.08, -20), (1.1, 1.3, -20), (1.32, 3, -20)]
    speech = speech_of(4, sounds, [(0, 1.05, "Hippopotamus"), (1.05, 1.27, "a"), (1.27, 3, "Hippopotamuses")])
    plan = plan_for(speech, recipes.quote_finder(["a"]), rate=1)
    assert not plan.cuts and "'a' is not cut" in plan.warnings[0]


SOUNDS = st.lists(st.tuples(st.sampled_from([0, 0.03, 0.15, 0.7]), st.floats(0.02, 0.8), st.integers(-50, -10)))
TRANSCRIBED = st.lists(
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


@given(SOUNDS, TRANSCRIBED, st.sampled_from([5, 25, Fraction(30000, 1001)]))
def test_any_word_times_give_words_in_order_and_plans_that_apply(sounds, transcribed, rate):
    speech = speech_of(6, laid_out(sounds), laid_out(transcribed))
    edges = [time for span in spans(speech) for time in span]
    assert edges == sorted(edges)
    for finder in (recipes.silence_finder(0), recipes.quote_finder(["a"]), recipes.all_but_quotes_finder(["b"])):
        plan = plan_for(speech, finder, rate=rate)
        timeline = timeline_of([{"op": "add", "video_id": "v"}, *plan.batch], 6, Fraction(rate))
        cues = auto_captions.plan_from_speech(timeline, lambda _: speech)
        timeline.apply(cues.batch, 2)
        assert bool(timeline.captions()) == bool(cues.cuts)
