import json
import time
from copy import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from testkit.speech_scores import error_rate, joined, words
from tests import voices
from tests.conftest import ingest, refused, said
from video_context.extractors.speech import languages, translations, windows
from video_context.extractors.speech.transcribe import transcribe
from video_context.extractors.speech.whisper import Whisper

SPOKEN = """Good morning. Today we look at why customers could not pay for 40 minutes last month. The cause was simple.
A certificate expired overnight, and nobody had been warned. We now renew everything automatically, a whole month
before the deadline. Next, we will practice failures on purpose, so that the real ones are boring. Thank you."""


def segments(library, video):
    return json.loads(library.render_transcript(video, "json"))["segments"]


def test_whisper_gives_the_words_with_their_times(demo):
    assert error_rate(SPOKEN, said(demo, str(making.DEMO))) < 0.06
    timed = [word for segment in segments(demo, str(making.DEMO)) for word in segment["words"]]
    assert 8.5 < next(word["start"] for word in timed if word["text"].strip() == "certificate") < 11
    assert [word["start"] for word in timed] == sorted(word["start"] for word in timed)


@pytest.mark.parametrize("sound", ["anullsrc", "sine=440", "anoisesrc=color=pink:seed=1"])
def test_silence_and_noise_yield_no_words(lasting, tmp_path, sound):
    path = tmp_path / "a.flac"
    making.ffmpeg(f"-f lavfi -i {sound} -t 20", path)
    status = ingest(lasting, path)
    assert (status.stage, status.error, status.capabilities.transcript.segment_count) == ("done", None, 0)


@pytest.mark.parametrize(
    "name", [pytest.param("music_steady_beat.ogg", marks=pytest.mark.slow), "audio_with_cover_art.mp3"]
)
def test_music_and_other_sounds_yield_no_words(lasting, shared, name):
    assert said(lasting, ingest(lasting, shared / "video" / name).video_id) == ""


def test_a_gap_in_the_captions_is_named_and_filled(lasting, tmp_path):
    path = tmp_path / "a.flac"
    making.ffmpeg("-i", making.DEMO, "-vn -af adelay=15s:all=1", path)
    path.with_suffix(".vtt").write_text(making.vtt([(0, 4, "Only the opening is captioned.")]))
    status = ingest(lasting, path, whisper_fallback=False)
    assert "has not listened" in status.notes[0] and said(lasting, status.video_id) == "Only the opening is captioned."
    status = ingest(lasting, path)
    assert error_rate("Only the opening is captioned. " + SPOKEN, said(lasting, status.video_id)) < 0.06
    assert len(status.notes) == 1 and "Whisper filled it in" in status.notes[0]


def test_unreadable_captions_are_named_and_whisper_stands_in(lasting, tmp_path):
    path = tmp_path / "a.flac"
    making.ffmpeg("-i", making.DEMO, "-vn -t 6", path)
    path.with_suffix(".srt").write_text("This is no caption file.")
    status = ingest(lasting, path, whisper_fallback=False)
    assert (status.stage, status.error.code) == ("error", "NO_CAPTIONS") and "a.srt" in status.error.detail
    with refused("NO_CAPTIONS"):
        lasting.get_transcript(status.video_id)
    status = ingest(lasting, path)
    assert "a.srt could not be read" in status.notes[0] and "Good morning" in said(lasting, status.video_id)


@pytest.mark.slow
def test_speech_stays_in_its_language_when_that_changes(lasting, shared, tmp_path):
    clips = [making.DEMO, shared / "speech/fleurs/fleurs-de-000.ogg", shared / "speech/fleurs/fleurs_ja_1837_clip4.wav"]
    path = tmp_path / "a.flac"
    making.ffmpeg(
        "-t 7",
        *(part for clip in clips for part in ("-i", clip)),
        "-filter_complex concat=3:0:1 -vn",
        path,
    )
    text = said(lasting, ingest(lasting, path).video_id)
    assert "customers" in text and {"die", "der", "und", "das", "den"} & set(text.lower().split())
    assert any("\u3040" <= character <= "\u30ff" for character in text)


@pytest.mark.slow
def test_a_sentence_that_was_decoded_in_the_wrong_language_is_decoded_again_in_its_own():
    model = voices.whisper_model()
    encoded = model.encode((windows.Piece(0, voices.speech(5.3, deadline=0)),))
    (wrong,) = model.decode([encoded], "es")
    (right,) = translations.run_second_pass(model, wrong)
    assert right.language == "en" and "deadline" in "".join(word.text for word in right.words)
    assert translations.run_second_pass(model, right)[0] is right


@pytest.mark.slow
def test_a_language_that_changes_without_a_pause_is_not_translated(lasting, shared, tmp_path):
    clips = "-i", shared / "recordings/takes/take4.mp4", "-i", shared / "speech/fleurs/fleurs-de-000.ogg"
    graph = "[0:a]atrim=0.9:9.9,loudnorm[a];[1]atrim=4.2:13.8,loudnorm[b];[a][b]concat=2:0:1"
    path = tmp_path / "a.flac"
    making.ffmpeg(*clips, "-filter_complex", graph, "-vn -ar 16000", path)
    assert {"discord", "insel", "verlassen"} <= set(words(said(lasting, ingest(lasting, path).video_id)))


@pytest.mark.slow
def test_real_speech_is_transcribed_whole(lasting, shared, tmp_path):
    path = tmp_path / "a.wav"
    _, spoken = joined([shared / "speech" / "fillers"], 1, 1, path)
    status = ingest(lasting, path)
    assert error_rate(spoken, said(lasting, status.video_id)) < 0.45
    assert status.capabilities.transcript.speech_coverage > 0.85


@pytest.mark.slow
def test_an_english_meeting_with_laughter_and_overlap_stays_english(shared, tmp_path):
    sound, spoken = joined([shared / "speech" / "speakers"], 1, 1, tmp_path / "a.wav")
    (part,) = transcribe(iter([sound]), 0, voices.whisper_model, None, lambda _: None)
    assert set(part.languages) == {"en"}
    assert error_rate(spoken, " ".join(segment.text for segment in part.segments)) < 0.5


@pytest.mark.slow
def test_a_quiet_voice_after_a_loud_one_is_heard(lasting, shared, tmp_path):
    clips = "-i", shared / "speech/librispeech/1688-142285-0000.flac", "-i", shared / "speech/fleurs/fleurs-fr-000.ogg"
    path = tmp_path / "a.flac"
    making.ffmpeg(*clips, "-filter_complex [0]loudnorm=I=-9[a];[a][1]concat=2:0:1", path)
    assert {"blood", "terrain", "causé"} <= set(words(said(lasting, ingest(lasting, path).video_id)))


@pytest.mark.slow
def test_a_short_phrase_that_whisper_passes_over_is_decoded_again():
    class Inattentive(Whisper):
        def decode(self, batch, *arguments):
            """Loses the last piece of any window that has several."""
            for result in super().decode(batch, *arguments):
                kept = sum(word.end <= result.window[-1].start or len(result.window) == 1 for word in result.words)
                yield result._replace(words=result.words[:kept], probabilities=result.probabilities[:kept])

    model = copy(voices.whisper_model())
    model.__class__ = Inattentive
    (part,) = transcribe(iter([voices.demo_sound()]), 0, lambda: model, None, lambda _: None)
    assert error_rate(SPOKEN, " ".join(segment.text for segment in part.segments)) < 0.06
    assert words(part.segments[-1].text) == ["thank", "you"]


@pytest.mark.parametrize(
    ("german", "seconds", "named", "expected"),
    [
        ([0.01, 0.999, 0.01], [5, 5, 5], None, [0, 1, 0]),  # a sentence in another language
        ([0.01, 0.9, 0.01], [5, 5, 5], None, [0, 0, 0]),  # an accent
        ([0.01, 0.01, 1.0], [5, 5, 1.9], None, [0, 0, 0]),  # a laugh at the end
        ([0.01, 0.01, 0.01, 0.999, 0.4, 0.999], [5] * 6, None, [0, 0, 0, 1, 1, 1]),  # a mumble keeps its company
        ([0.6, 0.6], [5, 5], None, [1, 1]),
        ([0.6, 0.6], [5, 5], 0, [0, 0]),
        ([0.99, 0.99], [5, 5], 0, [1, 1]),  # Naming a language never has speech translated into it.
    ],
)
def test_a_change_of_language_needs_evidence(german, seconds, named, expected):
    assert languages.likeliest(np.array([[1 - share, share] for share in german]), seconds, named) == expected


@given(st.lists(st.tuples(st.floats(0, 4), st.integers(1, 300)), max_size=40))
def test_packing_keeps_every_piece_in_order_within_a_window(layout):
    pieces, at = [], 0
    for pause, tenths in layout:
        pieces.append(windows.Piece(at + pause, np.broadcast_to(np.float32(0), tenths * 1600)))
        at = pieces[-1].span[1]
    for packed in (windows.pack(pieces), windows.pack_runs(pieces)):
        assert [piece.span for window in packed for piece in window] == [piece.span for piece in pieces]
        assert all(0 < windows.length(window) <= 30.001 for window in packed)


@pytest.mark.slow
def test_parts_are_searchable_as_they_finish_and_a_stopped_run_resumes_to_the_same_result(lasting, tmp_path):
    once = tmp_path / "once.flac"
    making.ffmpeg("-t 7 -i", making.DEMO, "-vn -ar 16000 -af apad=whole_dur=310", once)
    path = tmp_path / "a.flac"
    making.ffmpeg("-stream_loop 3 -i", once, path)
    video = lasting.ingest_video(path).video_id
    while not lasting.get_ingest_status(video).capabilities.transcript.available:
        time.sleep(0.02)
    lasting.stop_ingest(video)
    page = lasting.get_transcript(video)
    assert page.truncated and "# Incomplete" in page.text and lasting.search_videos("customers", video).hits
    assert ingest(lasting, path).error is None
    resumed = segments(lasting, video)
    assert lasting.search_videos("customers", video, mode="exact").total == 4
    assert ingest(lasting, path, force=True).error is None and segments(lasting, video) == resumed
