"""Captions are used only if they are the recording's speech, and a stored transcript is not replaced unasked."""

import json
import shutil

import numpy as np
import pytest

from testkit import making
from tests import voices
from tests.conftest import ingest, said
from video_context.core.records import Segment, Word
from video_context.extractors.speech import caption_checks, caption_comparison
from video_context.extractors.speech.whisper import DecodedWindow
from video_context.sources import sidecars

OPENING = "Good morning. Today we look at why customers could not pay for forty minutes last month."
CUES = [
    (0, 4, "The harbour opens at dawn."),
    (10, 14, "Herons wade in the shallows."),
    (20, 24, "The tide turns at noon."),
]


def spoken(tmp_path, seconds=7):
    """The file's folder goes into it, so that no two are the same video."""
    return voices.write(
        tmp_path / "a.wav", voices.speech(seconds, customers=0), options=f"-metadata comment={tmp_path.name}"
    )


def starts(library, video):
    return [segment["start"] for segment in json.loads(library.render_transcript(video, "json"))["segments"]]


def cues_of(lines):
    return [Segment(number, number + 1, line) for number, line in enumerate(lines)]


@pytest.mark.parametrize(
    ("line", "is_log"),
    [
        ("FrameCnt: {n}, DiffTime: 40ms [iso: 200] [shutter: 1/50.0] [latitude: 0.0{n}] [longitude: -3.1]", True),
        ("F/2.8, SS 120, ISO 100, EV 0, GPS (8.{n}, 47.3, 19), D {n}.2m, H 30m, H.S 0.0m/s", True),
        ("2024-05-01 10:00:0{n}", True),
        ("{n} km/h N52.51 E13.37", True),
        ("sprite.jpg#xywh={n}60,0,160,90", True),
        ("Take {n}.", False),
        ("In step {n} of 12 we wait for 3 days, and then we look at the dish again.", False),
    ],
)
def test_a_log_of_readings_is_not_speech(line, is_log):
    assert caption_checks.is_telemetry(cues_of(line.format(n=n) for n in range(8))) == is_log


@pytest.mark.parametrize(
    ("first", "timecode", "offset"),
    [(36_000.4, 36_000, 36_000), (36_000.4, 35_990, 35_990), (3602, 0, 3600), (2, 36_000, 0), (2, 1, 0)],
)
def test_captions_are_moved_only_from_a_timecode_at_which_they_fit(first, timecode, offset):
    assert caption_checks.timecode_offset([Segment(first, first + 2, "Hello")], 40, timecode) == offset


def test_captions_at_the_start_timecode_begin_at_zero_and_none_lies_past_the_end(lasting, tmp_path):
    path = tmp_path / "a.mov"
    making.ffmpeg("-f lavfi -i color=s=16x16:r=25:d=8 -timecode 09:59:58:00", path)
    path.with_suffix(".vtt").write_text(
        making.vtt([(36_000, 36_002, "Inside."), (36_001, 36_004, "Also."), (36_060, 36_062, "Outside.")])
    )
    status = ingest(lasting, path, visual=False)
    assert starts(lasting, path) == [2, 3] and "count from 9:59:58" in status.notes[0] and "left out" in status.notes[1]


@pytest.mark.parametrize(
    ("name", "cues", "reason"),
    [
        ("a.SRT", [(n, n + 1, f"[iso: 200] [fnum: 2.8] [rel_alt: 1.{n}]") for n in range(7)], "log of readings"),
        ("a.vtt", [(0, 7, "Herons wade in the shallows while the harbour opens at dawn.")], "other words are said"),
        ("a.de.vtt", [(0, 7, "Guten Morgen. Heute sehen wir, warum Kunden nicht zahlen konnten.")], "translation"),
    ],
)
def test_captions_that_are_not_the_speech_give_way_to_whisper(lasting, tmp_path, name, cues, reason):
    (tmp_path / name).write_text(making.vtt(cues))
    path = spoken(tmp_path)
    status = ingest(lasting, path)
    assert status.capabilities.transcript.source == "whisper" and reason in status.notes[0]
    assert "customers" in said(lasting, path)


def test_late_captions_are_moved_to_their_words(lasting, tmp_path):
    (tmp_path / "a.vtt").write_text(making.vtt([(8, 14.5, OPENING)]))
    path = spoken(tmp_path, 15)
    status = ingest(lasting, path)
    assert said(lasting, path) == OPENING and starts(lasting, path)[0] < 1 and "late" in status.notes[0]


SCRIPT = [f"{'abcdefghij'[n // 10]}{'klmnopqrst'[n % 10]}" for n in range(60)]


@pytest.mark.parametrize(
    ("late_by", "stays_up", "delay", "jumps"),
    [
        (lambda cue: 0, 0, 0, False),
        (lambda cue: 0.4, 2.5, 0, False),
        (lambda cue: 0, 7, 0, False),
        (lambda cue: 1.4, 0, 1.4, False),
        (lambda cue: 6 * (cue > 1), 0, 6, True),
        (lambda cue: 10 * (cue == 9), 0, 0, True),
    ],
)
def test_a_delay_is_measured_and_a_jump_in_it_is_seen(late_by, stays_up, delay, jumps):
    sentences = [SCRIPT[at : at + 6] for at in range(0, 60, 6)]
    words = [
        Word(5 * n + k / 3, 5 * n + (k + 1) / 3, f" {w}") for n, s in enumerate(sentences) for k, w in enumerate(s)
    ]
    cues = [
        Segment(5 * n + late_by(n), 5 * n + 2 + late_by(n) + stays_up, " ".join(s)) for n, s in enumerate(sentences)
    ]
    comparison = caption_comparison.compare(cues, DecodedWindow((), "en", words, [0.9] * len(words), loops=False))
    assert comparison.delay == pytest.approx(delay, abs=0.15) and comparison.jumps == jumps


def test_captions_are_sampled_where_their_dialogue_begins_and_ends():
    dialogue = [Segment(start, start + 3, "Words") for start in range(100, 500, 4)]
    cues = [Segment(0, 3, "Subtitles by"), *dialogue, Segment(590, 593, "The end")]
    assert caption_checks.edge_spans(cues, 600, 30) == [(99, 129), (470, 500)]
    assert caption_checks.edge_spans(cues, 300, 30) == [(99, 129), (270, 300)]


@pytest.mark.slow
def test_captions_of_a_longer_cut_are_not_used_when_their_end_falls_on_music(lasting, tmp_path):
    sound = voices.speech(50, customers=0, deadline=32)
    path = tmp_path / "a.wav"
    voices.write(path, np.r_[sound[: 38 * voices.RATE], voices.music(42, 0.05)])
    last = "We now renew everything automatically, a whole month before the deadline."
    path.with_suffix(".vtt").write_text(making.vtt([(0, 7, OPENING), (72, 77.5, last)]))
    status = ingest(lasting, path)
    assert status.capabilities.transcript.source == "whisper" and "another cut" in status.notes[0]


@pytest.mark.slow
def test_captions_from_before_a_late_cut_are_not_used(lasting, shared, tmp_path):
    whole = shared / "recordings/narrated_screencast.mp4"
    ingest(lasting, whole, visual=False)
    (tmp_path / "a.srt").write_bytes(lasting.render_transcript(whole, "srt"))
    path = tmp_path / "a.wav"
    making.ffmpeg("-i", whole, "-vn -af", ["aselect='not(between(t,33,43))',asetpts=N/SR/TB"], path)
    status = ingest(lasting, path)
    assert status.capabilities.transcript.source == "whisper" and "another cut" in status.notes[0]


@pytest.mark.slow
def test_the_spoken_language_wins_and_a_translation_is_used_only_when_asked_for(lasting, tmp_path):
    for tag, cue in (("de", "Guten Morgen."), ("en", OPENING), ("en.forced", "Sign"), ("fr", "Bonjour.")):
        (tmp_path / f"a.{tag}.vtt").write_text(making.vtt([(0, 6.5, cue)]))
    path = spoken(tmp_path)
    status = ingest(lasting, path)
    assert said(lasting, path) == OPENING and not status.notes
    status = ingest(lasting, path, language="fr")
    assert said(lasting, path) == "Bonjour." and status.capabilities.transcript.translation
    assert "translation" in lasting.get_transcript(path).text and "replaces an earlier one" in status.notes[-1]
    assert ingest(lasting, path, force_whisper=True).capabilities.transcript.source == "whisper"
    (tmp_path / "a.de.vtt").unlink()
    assert lasting.ingest_video(path).cached


@pytest.mark.parametrize("change", ["deleted", "emptied", "garbled", "cut short"])
def test_a_stored_transcript_outlives_its_captions_until_it_is_forced(lasting, tmp_path, change):
    path = making.blank(tmp_path / f"{change}.mkv", 30)
    captions = path.with_suffix(".vtt")
    captions.write_text(making.vtt(CUES))
    before = said(lasting, ingest(lasting, path, visual=False).video_id)
    captions.unlink()
    if change != "deleted":
        captions.write_text({"emptied": "", "garbled": "No captions here.", "cut short": making.vtt(CUES[:1])}[change])
    status = ingest(lasting, path, visual=False)
    assert said(lasting, path) == before and "The stored transcript is kept" in status.notes[-1]
    assert lasting.ingest_video(path, visual=False).cached
    assert "replaces an earlier one" in ingest(lasting, path, visual=False, force=True).notes[-1]
    assert said(lasting, path) != before


def test_captions_beside_a_copy_do_not_replace_the_originals(lasting, tmp_path):
    for language in ("en", "de"):
        (tmp_path / language).mkdir()
    english = making.captioned(tmp_path / "en" / "copied.mkv", ["Good morning."])
    german = shutil.copy(english, tmp_path / "de" / "copied.mkv")
    german.with_suffix(".vtt").write_text(making.vtt([(0, 4, "Guten Morgen.")]))
    ingest(lasting, english, visual=False)
    assert (
        "same video as" in ingest(lasting, german, visual=False).notes[-1] and said(lasting, english) == "Good morning."
    )
    english.with_suffix(".vtt").write_text(making.vtt([(0, 4, "Good evening.")]))
    assert "replaces an earlier one" in ingest(lasting, english, visual=False).notes[0]
    assert said(lasting, english) == "Good evening."


def test_two_copies_that_arrive_at_once_keep_the_first_ones_captions(library, tmp_path):
    english = making.captioned(tmp_path / "en.mkv", ["Good morning."])
    german = shutil.copy(english, tmp_path / "de.mkv")
    german.with_suffix(".vtt").write_text(making.vtt([(0, 4, "Guten Morgen.")]))
    library.ingest_video(english, visual=False, embed=False)
    assert "de.mkv is the same video as" in ingest(library, german, visual=False, embed=False).notes[-1]
    assert said(library, english) == "Good morning."


@pytest.mark.parametrize(
    ("video", "captions", "other", "paired"),
    [
        (
            "GMT20240501-100000_Recording_1920x1080.mp4",
            "GMT20240501-100000_Recording.transcript.vtt",
            "GMT20240501-100000_Recording.m4a",
            True,
        ),
        ("GMT20240501-100000_Recording_gallery_1280x720.mp4", "GMT20240501-100000_Recording.cc.vtt", "x", True),
        ("GMT20240501-100000_Recording_1920x1080.mp4", "GMT20240502-100000_Recording.transcript.vtt", "x", False),
        ("Budget-20240501_100000-Meeting Recording.mp4", "Budget.vtt", "x", True),
        (
            "Budget-20240501_100000-Meeting Recording.mp4",
            "Budget-20240501_100000-Meeting Recording-en-US.vtt",
            "x",
            True,
        ),
        (
            "Budget-20240501_100000-Meeting Recording.mp4",
            "Budget.vtt",
            "Budget-20240508_100000-Meeting Recording.mp4",
            False,
        ),
        ("Budget-20240501_100000-Meeting Recording.mp4", "Budget.vtt", "Budget.mp4", False),
        (
            "Budget - 2024_05_01 10_00 CEST - Recording.mp4",
            "Budget - 2024_05_01 10_00 CEST - Transcript.vtt",
            "x",
            True,
        ),
        ("Budget - 2024_05_01 10_00 CEST - Recording.mp4", "Budget - 2024_05_01 10_00 CEST - Chat.sbv", "x", False),
    ],
)
def test_meeting_services_own_file_names_are_paired(tmp_path, video, captions, other, paired):
    for name in (video, captions, other):
        (tmp_path / name).touch()
    assert any(not sidecar.is_secondary for sidecar in sidecars.find(tmp_path / video).captions) == paired
