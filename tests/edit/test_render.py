import hashlib
import io
import json
import random
import shutil
import time
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from testkit import making
from tests import clips
from tests.clips import edited, rendered
from tests.conftest import ingest, refused, run
from tests.edit.test_render_check import true_peak_db
from tests.jobs.test_faults import kill, until, workers
from tests.web.test_web_ui import browser  # noqa: F401
from video_context.edit import edit_log, join_check, render_check, render_job, sound_check
from video_context.edit import operations as editing
from video_context.ingest import measuring, status
from video_context.media import avcc, frames, probe, writing
from video_context.sources import sidecars

NTSC = Fraction(30000, 1001)


@pytest.fixture(scope="module")
def source(lasting, tmp_path_factory):
    return lasting.register(str(clips.numbered(tmp_path_factory.mktemp("source") / "a.mp4", 40, NTSC, options="-g 48")))


def assert_in_step(flashes, beeps, fps):
    assert len(beeps) == flashes.sum() > 0 and np.abs(np.flatnonzero(flashes) / float(fps) - beeps).max() < 1 / fps


@pytest.mark.parametrize(
    "count", [100, pytest.param(300, marks=pytest.mark.slow), pytest.param(2000, marks=pytest.mark.long)]
)
def test_many_cuts_are_frame_exact_and_stay_in_step(lasting, source, tmp_path, count):
    generator, spans = random.Random(1), []
    for _ in range(count):
        first = round(generator.randint(1, 38) * NTSC) - generator.randint(2, 5)
        spans.append((first, first + generator.randint(9, 12)))
    state = rendered(lasting, edited(lasting, [(source, a / NTSC, b / NTSC) for a, b in spans]), tmp_path / "out.mp4")
    numbers, flashes, beeps, seconds = clips.decoded(tmp_path / "out.mp4")
    assert numbers == [number for first, last in spans for number in range(first, last)]
    assert_in_step(flashes, beeps, NTSC)
    assert seconds == pytest.approx(len(numbers) / NTSC, abs=0.033) and state.check.join_count == count - 1
    assert {problem.kind for problem in state.check.problems} <= {"level_jump"}


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mov"])
def test_long_spans_are_copied_and_still_exact(lasting, source, tmp_path, suffix):
    spans = [(700, 1130), (10, 315), (96, 200)]
    state = rendered(
        lasting, edited(lasting, [(source, a / NTSC, b / NTSC) for a, b in spans]), path := tmp_path / f"out.{suffix}"
    )
    numbers, flashes, beeps, _ = clips.decoded(path)
    assert numbers == [number for first, last in spans for number in range(first, last)] and state.check.passed
    assert_in_step(flashes, beeps, NTSC)
    receipt = json.loads(Path(state.receipt).read_text())
    assert receipt["frames"]["copied"] > 0.8 * len(numbers) and len(receipt["clips"]) == 3
    hashes = [hashlib.sha256(each.read_bytes()).hexdigest() for each in (path, lasting.source_file(source))]
    assert [receipt["output"]["sha256"], *receipt["sources"][0]["sha256"]] == hashes
    assert Image.open(state.contact_sheet).width > 300
    if suffix != "mkv":
        assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_source_whose_frame_size_changes_gives_one_size_and_a_right_header(lasting, tmp_path):
    parts = [
        making.ffmpeg(
            f"-f lavfi -i testsrc2=s={size}:r=25:d=2 -c:v libx264 -preset ultrafast -g 25 -output_ts_offset {2 * n} -f mpegts -",
            capture_output=True,
        ).stdout
        for n, size in enumerate(["128x72", "72x128", "128x72"])
    ]
    making.ffmpeg("-i - -c copy", source := tmp_path / "sizes.mkv", input=b"".join(parts))
    timeline = clips.timeline_of([{"op": "add", "video_id": "v"}], 6, Fraction(25))
    (problem,) = render_check.wrong_sizes(source, timeline, (128, 72))
    assert problem.kind == "frame_size" and "72×128" in problem.detail

    for name in ("out.mp4", "again.mp4"):  # The second is copied from the first, whose ids it must not reuse.
        state = rendered(lasting, edited(lasting, [(lasting.register(str(source)), 0.2, 5.6)]), tmp_path / name)
        source = tmp_path / name
        assert state.check.passed and json.loads(Path(state.receipt).read_text())["frames"]["copied"] >= 30
        with av.open(str(source)) as container:
            record = container.streams.video[0].codec_context.extradata
            assert [(frame.width, frame.height) for frame in container.decode(video=0)] == [(128, 72)] * round(
                25 * state.duration_seconds
            )
        assert frames.frame_at(source, 0, 2.5).colour(None)[:, :30].max() < 20  # bars beside the upright picture
        sequences = [nal for nal in avcc.parse(record) if avcc.unit_type(nal) == avcc.SPS]
        assert [avcc.set_id(nal) for nal in sequences] == list(range(len(sequences)))
        assert {nal[1] for nal in sequences} == {66, 100} and record[1] == 100  # High, over Baseline and High


def test_copying_goes_on_after_dropped_frames(lasting, source, tmp_path):
    making.ffmpeg(
        "-i",
        lasting.source_file(source),
        "-vf",
        ["select='not(between(n,100,102))'"],
        "-fps_mode vfr -g 48",
        path := tmp_path / "a.mp4",
    )
    state = rendered(lasting, edited(lasting, [(lasting.register(str(path)), 0, 600 / NTSC)]), tmp_path / "out.mp4")
    assert clips.decoded(tmp_path / "out.mp4")[0] == [99 if 100 <= number <= 102 else number for number in range(600)]
    assert json.loads(Path(state.receipt).read_text())["frames"]["copied"] > 500


@pytest.mark.slow
def test_a_partly_copied_render_plays_to_its_end_in_chromium(lasting, source, tmp_path, browser):  # noqa: F811
    rendered(lasting, edited(lasting, [(source, 10.3, 14), (source, 2.2, 6)]), path := tmp_path / "out.mp4")
    (tmp_path / "page.html").write_text('<video muted src="out.mp4">')
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    if not page.evaluate("document.querySelector('video').canPlayType('video/mp4; codecs=avc1.640028')"):
        pytest.skip("this Chromium has no H.264")
    play = """v => new Promise(done => {
        v.onended = v.onerror = () => done([v.error?.message, v.getVideoPlaybackQuality().totalVideoFrames]);
        v.playbackRate = 3; v.play() })"""
    error, shown = page.locator("video").evaluate(play)
    assert error is None and shown >= len(clips.decoded(path)[0]) - 2


def test_mixed_sizes_rates_and_a_variable_rate_stay_in_step(lasting, source, tmp_path):
    other = clips.numbered(tmp_path / "other.mkv", 8, 50, (192, 144), 48000, sound="flac")
    making.ffmpeg(
        "-i",
        clips.numbered(tmp_path / "c.mp4", 8, 60),
        "-vf",
        ["select='lt(mod(n,60),3)+not(mod(n,7))'"],
        "-fps_mode vfr",
        vfr := tmp_path / "vfr.mp4",
    )
    spans = [
        (source, 0.5, 2.6),
        (lasting.register(str(other)), 1.6, 4.5),
        (lasting.register(str(vfr)), 2.5, 6.4),
        (source, 20.5, 24.5),
    ]
    state = rendered(lasting, edited(lasting, spans), path := tmp_path / "out.mp4")
    _, flashes, beeps, seconds = clips.decoded(path)
    assert len(beeps) == 13 and seconds == pytest.approx(state.duration_seconds, abs=0.04) and state.check.passed
    assert (
        all(np.abs(beeps - frame / NTSC).min() < 1 / NTSC for frame in np.flatnonzero(flashes)) and flashes.sum() >= 6
    )
    assert frames.frame_at(path, 0, 3).colour(None)[:, :10].max() < 12  # bars beside the narrower picture


@pytest.mark.parametrize(
    ("preset", "size"),
    [("720p", (1280, 720)), ("1080p", (1920, 1080)), ("vertical", (1080, 1920)), ("square", (1080, 1080))],
)
def test_presets(lasting, source, tmp_path, preset, size):
    rendered(lasting, edited(lasting, [(source, 1.2, 1.4)]), path := tmp_path / "out.mp4", preset=preset)
    assert frames.frame_at(path, 0, 0).size == size


@pytest.mark.parametrize("suffix", ["wav", "m4a", "mp3", "flac"])
def test_sound_only_with_volume_fades_and_a_gap(lasting, source, tmp_path, suffix):
    more = [
        {"op": "volume", "clip_id": "c1.1", "gain_db": -6},
        {"op": "fade", "clip_id": "c1.2", "fade_in": 2},
        {"op": "move", "clip_id": "c1.2", "at": 3},
    ]
    rendered(
        lasting, edited(lasting, [(source, 0.5, 2.5), (source, 10.5, 13.5)], *more), path := tmp_path / f"out.{suffix}"
    )
    sound = np.frombuffer(making.ffmpeg("-i", path, "-ar 8000 -f f32le -", capture_output=True).stdout, np.float32)
    peaks = np.abs(
        sound[:48000].reshape(6, -1) if len(sound) >= 48000 else np.pad(sound, (0, 48000 - len(sound))).reshape(6, -1)
    ).max(axis=1)
    assert probe.probe(path).video is None and peaks == pytest.approx([0.255, 0.255, 0, 0.14, 0.39, 0.51], abs=0.05)


@pytest.mark.parametrize("suffix", ["wav", "mp3", "mp4"])
def test_loud_sound_is_limited_to_its_true_peak(lasting, source, tmp_path, suffix):
    edit = edited(lasting, [(source, 0.5, 5.5)], {"op": "volume", "gain_db": 12})
    assert rendered(lasting, edit, path := tmp_path / f"out.{suffix}").check.passed
    assert -3 < true_peak_db(path) <= -1


def test_a_stereo_mp3_is_written_whole(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.2, 0.2, (96_000, 2)).astype(np.float32)
    writing.write_sound(path := tmp_path / "a.mp3", ".mp3", 48_000, 2, iter([noise]))
    assert sound_check.measure(path, lambda _: None).seconds == pytest.approx(2, abs=0.03)


def test_captions_are_burnt_in_as_text_or_written_beside(lasting, tmp_path):
    video = lasting.register(str(making.slideshow(tmp_path / "a.mp4", [[]], paper=(30, 60, 90))))
    edit = edited(lasting, [(video, 0, 2)], {"op": "captions", "cues": [[0, 2, "It's {\\an8} 100%: plain, [words]"]]})
    rendered(lasting, edit, burnt := tmp_path / "it's: a, [b].mp4", captions="burn")
    (line,) = lasting.peek_frame(ingest(lasting, burnt).video_id, 1).ocr
    assert "an8" in line.text and "100%: plain, [words]" in line.text and line.bbox[1] > 0.8
    assert "100%: plain" in Path(rendered(lasting, edit, tmp_path / "b.mp4", captions="beside").captions).read_text()


def test_captions_that_no_font_can_draw_are_refused(lasting, source, tmp_path):
    edit = edited(lasting, [(source, 0, 1)], {"op": "captions", "cues": [[0, 1, "Fine \U000e0fff\U0003ffed"]]})
    state = lasting.render_edit(edit, tmp_path / "out.mp4", captions="burn", wait_seconds=50)
    assert "No installed font has" in state.error.detail and "U+3FFED" in state.error.detail
    assert not list(tmp_path.iterdir())


def test_a_second_render_keeps_what_was_changed_beside_the_output(lasting, source, tmp_path):
    edit = edited(lasting, [(source, 0.2, 0.5), (source, 1.2, 1.5)], {"op": "captions", "cues": [[0, 0.5, "Helo"]]})
    path = tmp_path / f"{'long ' * 50}.mp4"  # to which a suffix can no longer be added
    state = rendered(lasting, edit, path, captions="beside")
    changed = [Path(state.captions), Path(state.contact_sheet)]
    for each in changed:
        each.write_text("Hello")
    path.unlink()
    rendered(lasting, edit, path, captions="beside")
    assert path.exists() and [each.read_text() for each in changed] == ["Hello", "Hello"]
    path.unlink()
    Path(state.receipt).write_text(Path(state.receipt).read_text().replace('"title": "', '"title": "Mine '))
    with refused("INVALID_ARGUMENT", "receipt.json exists"):
        lasting.render_edit(edit, path, captions="beside")
    with refused("INVALID_ARGUMENT", "cannot be written"):
        lasting.render_edit(edit, tmp_path / f"{'long ' * 60}.mp4")


def test_an_edits_captions_never_pair_with_another_recording(lasting, source, tmp_path):
    edit = edited(lasting, [(source, 0.2, 0.5)], {"op": "captions", "cues": [[0, 0.3, "Words"]]})
    (talk := tmp_path / "Talk.mp4").touch()
    written = [
        rendered(lasting, edit, tmp_path / "talk.mov", captions="beside").captions,
        lasting.export_edit(edit, tmp_path / "talk.srt").file_path,
        lasting.export_edit(edit, tmp_path / "talk.en.srt").file_path,
        lasting.export_edit(edit, tmp_path / "talk 2.srt").file_path,
    ]
    assert [Path(each).name for each in written] == ["talk.mov.srt", "talk.edit.srt", "talk.en.edit.srt", "talk 2.srt"]
    assert sidecars.find(talk).captions == []
    rendered(lasting, edit, tmp_path / "own.wav")
    assert lasting.export_edit(edit, tmp_path / "own.srt").note is None and (tmp_path / "own.srt").exists()


def test_no_call_waits_longer_in_all_than_a_client_does(lasting, source, tmp_path, monkeypatch):
    """Each wait takes all the time that it is allowed, on a clock of the test's own."""
    edit = edited(lasting, [(source, 0.2, 0.5)])
    waits = []
    monkeypatch.setattr(editing, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(waits)))
    monkeypatch.setattr(measuring, "ensure", lambda *arguments: waits.append(arguments[-1]))
    monkeypatch.setattr(status, "wait", lambda *arguments: waits.append(arguments[-1]))
    for call in (
        lambda: lasting.render_edit(edit, tmp_path / "a.wav", captions="beside", wait_seconds=50),
        lambda: lasting.plan_cuts(edit, "tighten", wait_seconds=50),
        lambda: lasting.export_edit(edit, tmp_path / "b.srt"),
    ):
        waits.clear()
        call()
        assert 0 < sum(waits) <= 45


def test_the_check_finds_each_kind_of_fault(source, lasting, tmp_path):
    """The file is damaged on purpose, and held against what its source looks and sounds like."""
    noise = "-f lavfi -i anoisesrc=color=brown:seed=1:a=0.5:d=6:r=48000"
    making.ffmpeg(
        f"-f lavfi -i life=s=32x18:r=25:seed=1:ratio=0.4:mold=0 {noise} -t 6 -vf scale=128:72,format=yuv420p -c:a flac",
        good := tmp_path / "good.mkv",
    )
    expected, places = join_check.ExpectedJoins(), [25, 50, 75, 100, 125]
    sound = np.frombuffer(making.ffmpeg("-i", good, "-f f32le -", capture_output=True).stdout, np.float32).copy()
    for join in places:
        expected.add_sound(join, sound[join * 1920 :, None], 48000)
        for number in join_check.frames_around(join, 150):
            expected.add_picture(number, frames.frame_at(good, 0, number / 25).frame)
    assert join_check.check_joins(good, places, 150, Fraction(25), expected, None, lambda _: None)[0] == []
    sound[144000:170000] *= 0.02
    sound[192000] = 1
    sound[230000:] = np.roll(sound[230000:], 4000)
    broken = "[0]drawbox=c=black:t=fill:enable='eq(n,25)',split[a][b];[a][b]freezeframes=first=49:last=51:replace=48"
    making.ffmpeg(
        "-i",
        good,
        "-f f32le -ar 48000 -i - -filter_complex",
        [broken],
        "-map 1 -c:a flac",
        bad := tmp_path / "bad.mkv",
        input=sound.tobytes(),
    )
    found, sheet = join_check.check_joins(bad, places, 150, Fraction(25), expected, None, lambda _: None)
    assert [(each.frame / 25, each.kind) for each in found] == [
        (1, "black"),
        (2, "frozen"),
        (3, "level_jump"),
        (4, "click"),
        (5, "drift"),
    ]
    assert Image.open(io.BytesIO(sheet)).height > 100


def test_nothing_is_overwritten_a_repeat_is_free_and_a_changed_source_is_refused(lasting, source, tmp_path):
    path = Path(shutil.copy(clips.numbered(tmp_path / "s.mp4", 2, 25), tmp_path / "a.mp4"))
    edit = edited(lasting, [(lasting.register(str(path)), 0, 1)])
    with refused("INVALID_ARGUMENT", "exists"):
        lasting.render_edit(edit, path)
    rendered(lasting, edit, out := tmp_path / "out.mp4")
    stamp = out.stat().st_mtime_ns
    assert lasting.render_edit(edit, out).stage == "done" and out.stat().st_mtime_ns == stamp
    with refused("INVALID_ARGUMENT", "exists"):
        lasting.render_edit(edit, out, preset="square")
    clips.numbered(path, 3, 25)
    for action, name in ((lasting.render_edit, "new.mp4"), (lasting.export_edit, "new.edl")):
        with refused("INVALID_ARGUMENT", "has changed"):
            action(edit, tmp_path / name)


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_a_stopped_render_leaves_nothing(lasting, source, tmp_path, how):
    job = lasting.render_edit(edited(lasting, [(source, 0, 40)]), tmp_path / "out.mp4", preset="1080p").render_id
    until(lambda: lasting.get_render_status(job).progress_pct > 3)
    if how == "kill":
        kill(workers(lasting))
    state = lasting.get_render_status(job, 20, cancel=how == "cancel")
    until(lambda: not list(lasting.settings.root.glob("work/*")))
    assert state.stage == {"cancel": "cancelled", "kill": "error"}[how] and not list(tmp_path.iterdir())

    newer = render_job.order_for(
        edit_log.load(lasting.context.notebook, state.edit_id), tmp_path / "out.mp4", "source", "none"
    )
    newer.staging.touch()
    lasting.get_render_status(job)
    assert newer.staging.exists()


@pytest.mark.slow
def test_a_url_is_fetched_again_for_a_render(open_library, site, tmp_path):
    site.pages["/a.mp4"] = clips.numbered(tmp_path / "a.mp4", 4, 25).read_bytes()
    done = run(
        open_library(), "clip", site.url("/a.mp4"), 1, 3, "-o", out := tmp_path / "out.mp4", VCM_ALLOW_PRIVATE_URLS=1
    )
    assert done.returncode == 0 and clips.decoded(out)[0] == list(range(25, 75))
