"""Speech on any track or channel is heard, once."""

import json
import math

import numpy as np
import pytest

from testkit import making
from tests import voices
from tests.conftest import ingest, run, said
from tests.voices import delayed, in_a_room, music, speech, timecode
from video_context.core import settings
from video_context.core.records import AudioTrack, Segment, Transcript, Word
from video_context.extractors.sound import levels
from video_context.extractors.speech import channels, delays, echoes, track_choice, voice_activity
from video_context.extractors.speech.sound_source import SoundSource, SpeechOptions
from video_context.media import audio, ltc, probe
from video_context.media.container import Damage
from video_context.sources.recording import LocalRecording

TAGS = "-metadata:s:a:0 language=fra -metadata:s:a:1 language=eng -disposition:a:0 0 -disposition:a:1 default"


def host():
    return speech(14, customers=0)


def guest():
    return speech(14, certificate=7)


def blocks(path):
    return audio.read_channels(path, [audio.AlignedStream(0)], 0, math.inf, Damage())


def decoded(path):
    return np.concatenate(list(blocks(path)))


def uses(path, language=None, asked=None, detected=()):
    languages = iter(detected)
    chosen = track_choice.choose(probe.probe(path), language, asked, lambda _: next(languages, "en"), lambda _: None)
    return [track.use for track in chosen]


TRACKS = {
    "two speakers": (lambda: [host(), guest()], "", "speech speech"),
    "microphones in one room": (
        lambda: [host() + 0.2 * delayed(guest(), 0.004), guest() + 0.2 * delayed(host(), 0.004)],
        "",
        "speech speech",
    ),
    "a game and a microphone": (lambda: [music(14), host()], "", "no_speech speech"),
    "a silent first track": (lambda: [0 * host(), host()], "", "no_speech speech"),
    "a mix and its parts": (
        lambda: [host() + guest() + music(14, 0.1), host(), guest(), music(14, 0.1)],
        "",
        "speech duplicate duplicate duplicate",
    ),
    "the mix last, and quieter": (lambda: [host(), guest(), (host() + guest()) / 2], "", "duplicate duplicate speech"),
    "a delayed copy": (lambda: [host(), -0.7 * delayed(host(), 0.043)], "", "speech duplicate"),
    "a much later copy": (lambda: [host(), delayed(host(), 1.5)], "", "speech duplicate"),
    "timecode": (lambda: [timecode(14), host()], "", "timecode speech"),
    "a copy with one more, quiet voice": (lambda: [host(), host() + 0.05 * guest()], "", "duplicate speech"),
    "the same music under each speaker": (
        lambda: [host() + music(14, 0.03), guest() + music(14, 0.03)],
        "",
        "speech speech",
    ),
    "the same voice, and a guest who talks over it": (
        lambda: [
            host() + music(14, 0.1),
            host() + speech(14, purpose=1) * (np.arange(14 * voices.RATE) < 3 * voices.RATE),
        ],
        "",
        "speech speech",
    ),
    "a dub": (lambda: [host(), speech(14, purpose=0)], TAGS, "other_language speech"),
    "two languages in turn": (lambda: [host(), guest()], TAGS, "speech speech"),
    "a commentary": (lambda: [guest(), host()], "-disposition:a:0 comment", "commentary speech"),
    "a commentary on a game": (lambda: [music(14), host()], "-metadata:s:a:1 title=Commentary", "no_speech speech"),
}


@pytest.mark.parametrize("case", TRACKS)
def test_alternative_tracks_are_chosen_between_and_the_rest_are_all_used(tmp_path, case):
    make, options, expected = TRACKS[case]
    assert uses(voices.write(tmp_path / "a.mka", *make(), options=options, codec="aac")) == expected.split()


def test_an_untagged_dub_is_told_by_its_language(tmp_path):
    path = voices.write(tmp_path / "a.mka", host(), speech(14, purpose=0))
    assert uses(path, detected=["ja", "en"]) == ["speech", "other_language"]
    assert uses(path, "en", detected=["ja", "en"]) == ["other_language", "speech"]
    assert uses(path, asked=[2], detected=["en", "ja"]) == ["other_language", "speech"]
    assert uses(path, detected=["en", "en"]) == ["speech", "speech"]


@pytest.mark.slow
def test_the_asked_language_picks_among_real_untagged_tracks(lasting, shared, tmp_path):
    japanese = shared / "speech/fleurs/fleurs_ja_1837_clip4.wav"
    path = tmp_path / "a.mka"
    making.ffmpeg("-i", japanese, "-t 7 -i", making.DEMO, "-map 0:a -map 1:a -c:a flac", path)
    text = said(lasting, ingest(lasting, path, language="en").video_id)
    assert "customers" in text and text.isascii()


@pytest.mark.slow
def test_both_sides_of_a_call_are_transcribed_also_where_they_overlap(lasting, tmp_path):
    path = voices.write(
        tmp_path / "call.mka", speech(17, customers=0), speech(17, certificate=4), options="-metadata:s:a:1 title=Guest"
    )
    status = ingest(lasting, path)
    text = said(lasting, path)
    assert "40 minutes last month" in text and "cause was simple" in text and "nobody had been warned" in text
    assert [(track.track, track.title, track.used) for track in status.audio_tracks] == [
        (1, None, True),
        (2, "Guest", True),
    ]
    assert "2 (Guest) is used" in status.notes[0] and status.capabilities.transcript.speech_coverage == 1
    assert not [
        fact for fact in lasting.get_facts(path, "silence").facts if fact.start_seconds < 8.5 < fact.end_seconds
    ]

    assert "no problems" in run(lasting, "tighten", path, "--keep-fillers", "-o", tmp_path / "tight.wav").stdout
    assert (
        decoded(tmp_path / "tight.wav")[7 * voices.RATE : 8 * voices.RATE].std() > 0.02
    )  # Only the guest speaks then.

    status = json.loads(run(lasting, "ingest", path, "--audio-track", "2", "--json").stdout)
    assert "customers" not in said(lasting, path) and "replaces an earlier one" in " ".join(status["notes"])
    assert status["capabilities"]["transcript"]["speech_coverage"] < 0.6 and not status["audio_tracks"][0]["used"]
    assert lasting.ingest_video(path).cached and lasting.ingest_video(path, audio_track=2).cached
    assert "the file has 2 audio tracks" in ingest(lasting, path, audio_track=[1, 3]).error.detail


def test_the_chosen_tracks_are_read_only_through_the_listeners_own_decoder(tmp_path, monkeypatch):
    path = voices.write(tmp_path / "a.mka", 0 * host(), 0 * host())
    reads = []

    def read_channels(path, streams, start, end, damage):
        reads.append((streams, start, end))
        yield host()[:, None]

    chosen = [
        AudioTrack(number=1, title=None, language=None, use="duplicate"),
        AudioTrack(number=2, title=None, language=None, use="speech", delay_seconds=0.5),
    ]
    options = SpeechOptions(known_tracks=chosen)
    sound_source = SoundSource(
        LocalRecording(path), options, settings.load(), lambda _: None, lambda *_: None, read_channels
    )
    monkeypatch.delattr(audio, "read")
    assert levels.unpack(sound_source.levels()).max() > -25
    assert sound_source.speech_window((0, 14))
    (piece,) = sound_source.run_second_pass([Segment(1, 3, "Words")], "en", lambda model, language, run, piece: piece)
    assert np.array_equal(piece.samples, host()[voices.RATE // 2 : 7 * voices.RATE // 2])
    assert reads == [([audio.AlignedStream(1, 0.5)], 0, end) for end in (math.inf, 14, math.inf)]


def test_a_clip_of_a_file_that_was_never_ingested_has_each_voice_once(lasting, tmp_path):
    path = voices.write(tmp_path / "a.mka", 0.5 * host(), 0.5 * guest(), 0.5 * guest())
    assert run(lasting, "clip", path, 0, 14, "-o", tmp_path / "clip.wav").returncode == 0
    assert np.abs(decoded(tmp_path / "clip.wav")[1000:-1000, 0] - 0.5 * (host() + guest())[1000:-1000]).max() < 0.001


@pytest.mark.parametrize(("echo", "expected"), [(0.5, 0.25), (0.01, 0)])
def test_a_track_is_moved_only_for_an_echo_that_would_be_heard(tmp_path, echo, expected):
    path = voices.write(tmp_path / "a.mka", guest() + echo * delayed(host(), 0.25), host() + music(14, 0.1))
    chosen = track_choice.choose(probe.probe(path), None, None, lambda _: "en", lambda _: None)
    assert [(track.used, track.delay_seconds) for track in chosen] == [(True, expected), (True, 0)]


def test_a_track_is_not_left_out_for_its_own_late_echo(tmp_path):
    path = voices.write(tmp_path / "a.mka", delayed(0.3 * host() + speech(14, deadline=7), 1), host())
    chosen = track_choice.choose(probe.probe(path), None, None, lambda _: "en", lambda _: None)
    assert [(track.use, track.delay_seconds) for track in chosen] == [("speech", 1), ("speech", 0)]


def test_an_echo_counts_among_other_speech_but_not_if_it_is_rare_or_varies():
    early = speech(30, customers=0, purpose=16, deadline=23)
    late = delayed(0.5 * speech(30, customers=0), 1) + speech(30, certificate=9)
    assert delays.measure_delay(early, late) == 1 and delays.measure_delay(early, speech(30, certificate=2)) is None
    assert [delays.steady_delay([1], 1), delays.steady_delay([1], 6), delays.steady_delay([1, 1, 0.5], 3)] == [1, 0, 0]


@pytest.mark.slow
def test_a_voice_that_returns_late_on_a_calls_track_is_written_and_rendered_once(lasting, tmp_path):
    near = 0.4 * (speech(17, customers=0) + music(17, 0.1))
    far = 0.4 * (in_a_room(speech(17, customers=0)) + speech(17, certificate=8))
    path = voices.write(tmp_path / "call.mka", near, delayed(far, 1.5))
    assert run(lasting, "clip", path, 0, 15, "-o", tmp_path / "before.wav").returncode == 0
    assert "moved 1.50 s earlier" in ingest(lasting, path).notes[0]
    assert [lasting.mentions(word, path).total for word in ("customers", "certificate")] == [1, 1]
    assert "no problems" in run(lasting, "clip", path, 0, 15, "-o", tmp_path / "after.wav").stdout
    for name in ("before.wav", "after.wav"):
        assert np.abs(decoded(tmp_path / name)[:, 0] - (near + far)[: 15 * voices.RATE])[1000:-1000].max() < 0.001


def test_an_echo_on_another_channel_is_written_once_and_a_reply_is_kept():
    def sentence(start, words, pace=0.3):
        timed = [Word(start + pace * n, start + pace * (n + 1), f" {word}") for n, word in enumerate(words.split())]
        return Segment(start, timed[-1].end, words, None, tuple(timed))

    line = "we go to the homepage and then we click on users"
    assert (
        len(
            echoes.merge_transcripts(
                [[sentence(0, line), sentence(6, "Okay")], [sentence(1.5, line), sentence(7.5, "Okay")]]
            )
        )
        == 2
    )
    assert len(echoes.merge_transcripts([[sentence(0, "Thank you")], [sentence(1, "Thank you")]])) == 2
    assert len(echoes.merge_transcripts([[sentence(0, line, pace=0.2)], [sentence(2.3, line)]])) == 2


@pytest.mark.parametrize("fps", [23.976, 25, 30])
def test_timecode_is_told_from_speech_music_and_tones(fps):
    time = np.arange(voices.RATE) / voices.RATE
    others = [host()[: voices.RATE], music(1), np.sin(2 * np.pi * 40 * fps * time), np.sin(2 * np.pi * 80 * fps * time)]
    assert ltc.is_timecode(timecode(1, fps), voices.RATE) and not any(ltc.is_timecode(x, voices.RATE) for x in others)


def chime():
    time = np.arange(voices.RATE // 2) / voices.RATE
    return 0.3 * np.r_[np.sin(2 * np.pi * 1046 * time), np.sin(2 * np.pi * 2093 * time)]


NOT_TIMECODE = {
    "crosstalk": lambda: 0.01 * timecode(40) + speech(40, customers=2),
    "a chime": lambda: np.tile(chime(), 10),
    "a burst before speech": lambda: np.r_[timecode(1.5), host()],
}


@pytest.mark.parametrize("case", NOT_TIMECODE)
def test_a_channel_is_not_silenced_for_how_it_begins(tmp_path, case):
    assert audio.timecode_channels(voices.write(tmp_path / "a.wav", NOT_TIMECODE[case]()), 0) == (False,)


@pytest.mark.slow
def test_timecode_beside_a_voice_stays_out_of_the_silence_cuts_and_the_render(lasting, tmp_path):
    path = voices.write(
        tmp_path / "a.m4a", [0.3 * speech(12, customers=0), timecode(12)], codec="aac", options="-ar 48000"
    )
    assert ingest(lasting, path).notes == ["The timecode (LTC) on channel 2 is left out."]
    assert "no problems" in run(lasting, "tighten", path, "--keep-fillers", "-o", tmp_path / "tight.wav").stdout
    left, right = decoded(tmp_path / "tight.wav").T
    assert len(left) < 8 * voices.RATE and np.array_equal(left, right) and 0.01 < left.std() < 0.1


def silent(count):
    return [0 * host()] * count


CHANNELS = {
    "inverted": lambda: [host(), -host()],
    "inverted over music": lambda: [host() + music(14, 0.02), music(14, 0.02) - host()],
    "beside loud music": lambda: [music(14, 0.5), 0.03 * host()],
    "spaced microphones": lambda: [host(), 0.5 * delayed(host(), 0.011)],
    "on the fourth of six": lambda: [*silent(3), host(), *silent(2)],
    "on the last of sixty": lambda: [*silent(59), host()],
    "inverted among eight": lambda: [*silent(2), host(), -host(), *silent(4)],
}


@pytest.mark.parametrize("case", CHANNELS)
def test_a_voice_on_any_channel_is_found_once_and_reaches_the_levels_and_the_downmix(tmp_path, case):
    path = voices.write(tmp_path / "a.wav", CHANNELS[case]())
    meter = levels.LevelMeter()
    sound = np.concatenate(list(meter.passing(blocks(path))))
    (pieces,) = voice_activity.find_speech(sound, 0)
    assert (
        abs(np.corrcoef(pieces[-1].samples, host()[round(pieces[-1].start * 16000) :][: len(pieces[-1].samples)])[0, 1])
        > 0.6
    )
    assert sum(piece.seconds for piece in pieces) > 5 and levels.unpack(meter.packed)[200:500].max() > -25
    stereo = np.concatenate(list(audio.read(path, 0, 0, 14, Damage(), voices.RATE, 2)))
    assert max(abs(np.corrcoef(side, host()[: len(side)])[0, 1]) for side in stereo.T) > 0.7


@pytest.mark.slow
def test_a_voice_that_reaches_two_unrelated_channels_is_written_once(lasting, tmp_path):
    noise = np.random.default_rng(1).normal(0, 1, 40 * voices.RATE) * np.repeat(
        np.random.default_rng(2).random(400) ** 4, 1600
    )
    noise[: 8 * voices.RATE] = 0
    both = [
        speech(40, customers=0) + 0.2 * noise,
        0.1 * delayed(speech(40, customers=0), 0.15) + np.r_[np.zeros(8 * voices.RATE), music(32)],
    ]
    assert len(channels.distinct_signals(np.stack(both, axis=1).astype(np.float32))) == 2
    assert said(lasting, ingest(lasting, voices.write(tmp_path / "a.wav", both)).video_id).count("customers") == 1


@pytest.mark.slow
def test_the_first_words_after_music_are_heard_where_they_are_said(lasting, shared, tmp_path):
    clips = (
        shared / "speech/librispeech/533-1066-0004.flac",
        shared / "video/music_steady_beat.ogg",
        shared / "speech/librispeech/367-130732-0004.flac",
    )
    graph = "[0]apad=whole_dur=49[a];[1]atrim=0:40,aresample=16000,pan=mono|c0=c0[m];[a][m][2]concat=n=3:v=0:a=1"
    path = tmp_path / "a.wav"
    making.ffmpeg(*(part for clip in clips for part in ("-i", clip)), "-filter_complex", graph, path)
    ingest(lasting, path)
    segments = json.loads(lasting.render_transcript(path, "json"))["segments"]
    assert not [each for each in segments if 10 < each["start"] < 88.5]
    assert segments[-1]["text"].startswith("A book could be written")


@pytest.mark.parametrize(
    "lack",
    [
        {"missed": [(5, 5.5)]},
        {"undecodable_seconds": 0.1},
        {"audio_tracks": [AudioTrack(number=2, title=None, language=None, use="not_chosen", unheard_seconds=1)]},
    ],
)
def test_coverage_is_never_whole_while_any_speech_is_missing(lack):
    whole = Transcript(source="whisper", detail="", seconds_by_language={"en": 36_000})
    assert whole.speech_coverage == 1 and whole.model_copy(update=lack).speech_coverage == 0.999
    assert whole.model_copy(update={"resume_at": 300}).speech_coverage is None
