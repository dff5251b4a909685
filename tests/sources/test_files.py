"""Files as people really have them."""

import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from testkit import making
from tests.conftest import SHARED, ingest, refused, run, said
from video_context.media import frames
from video_context.sources import local

FACTS = SHARED / "video" / "facts.jsonl"
PUBLIC = [json.loads(line) for line in FACTS.read_text().splitlines()] if FACTS.exists() else [{"file": "none"}]


def pixels(frame):
    return np.array(Image.open(io.BytesIO(frame.image))).astype(int)


@pytest.mark.parametrize("facts", PUBLIC, ids=lambda facts: facts["file"])
@pytest.mark.slow
def test_a_public_sample_ingests_as_a_player_shows_it(lasting, shared, facts):
    status = ingest(lasting, shared / "video" / facts["file"], whisper_fallback=False, embed=False)
    assert status.error is None or status.error.code == "NO_CAPTIONS"
    timeline = lasting.get_video_timeline(status.video_id)
    if facts["duration"]:
        assert timeline.duration_seconds == pytest.approx(
            facts["duration"] - 10 * ("pts_10s" in facts["file"]), abs=0.1
        )
    assert [chapter.title for chapter in timeline.chapters] == [chapter["title"] for chapter in facts["chapters"]]
    if not facts["display_width"]:
        with refused("UNSUPPORTED_MEDIA", "sound only"):
            lasting.peek_frame(status.video_id, 0)
        return
    frame = lasting.peek_frame(status.video_id, timeline.duration_seconds, return_image=False)
    assert (frame.width, frame.height, frame.exact) == (facts["display_width"], facts["display_height"], True)
    assert status.capabilities.frames.count


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b_frames.mp4", "-bf 3 -g 25"),
        ("late_start.ts", "-g 30 -output_ts_offset 7"),
        ("open_gop.mkv", "-c:v libx265 -x265-params keyint=20:log-level=0"),
        ("old.avi", "-c:v mpeg4 -q:v 2"),
    ],
)
def test_the_frame_at_a_time_is_the_one_on_screen_then(tmp_path, name, options):
    path = making.film(
        tmp_path / name, lambda time: np.full((64, 64, 3), 20 + round(time * 10) % 40 * 5, np.uint8), 8, options=options
    )
    for number in range(0, 80, 7):
        found = frames.frame_at(path, 0, number / 10 + 0.06)
        assert found.time == pytest.approx(number / 10, abs=0.002)
        assert found.colour(None).mean() == pytest.approx(20 + number % 40 * 5, abs=2.4)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_clip_is_upright_and_its_text_is_read(lasting, tmp_path, degrees):
    stored = np.rot90(making.page(["This side is up"], (640, 360)), -degrees // 90).copy()
    making.ffmpeg(
        f"-display_rotation {degrees} -i",
        making.film(tmp_path / "s.mp4", lambda _: stored, 1),
        "-c copy",
        path := tmp_path / "a.mp4",
    )
    frame = lasting.peek_frame(ingest(lasting, path).video_id, 0)
    assert (frame.width, frame.height, frame.ocr[0].text) == (640, 360, "This side is up") and frame.ocr[0].bbox[
        1
    ] < 0.2


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_not_washed_out(lasting, tmp_path, transfer):
    to_hdr = f"setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709,zscale=p=bt2020:m=bt2020nc:t={transfer}:npl=203,format=yuv420p10le"
    making.ffmpeg(f"-f lavfi -i color=0xC02020:s=64x64:d=0.2 -vf {to_hdr} -c:v ffv1", path := tmp_path / "a.mkv")
    red, green, _ = pixels(lasting.peek_frame(ingest(lasting, path).video_id, 0))[32, 32]
    assert red > 160 and green < 60


def test_interlaced_motion_shows_no_comb(lasting, tmp_path):
    moving = "color=black:s=128x96:r=50:d=1[a];color=white:s=20x96:r=50[b];[a][b]overlay=x=n*8:shortest=1,interlace=lowpass=0"
    making.ffmpeg("-filter_complex", [moving], "-flags +ildct+ilme -c:v mpeg2video -q:v 2", path := tmp_path / "a.mpg")
    seen = pixels(lasting.peek_frame(ingest(lasting, path).video_id, 0.1))[8:-8]
    assert np.abs(np.diff(seen, axis=0)).mean() < 3


@pytest.mark.parametrize("name", ["a b 'c' \"d\".mkv", "100%d ?#.mkv", "concat:a.mkv", "-i.mkv", "🎬 講義.mkv"])
def test_odd_names_work_in_an_ascii_locale(lasting, tmp_path, name):
    making.captioned(tmp_path / name, ["Ünïcode words."])
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": 0, "PYTHONUTF8": 0}
    done = run(lasting, "search", "--json", "--", "words", name, cwd=tmp_path, **ascii_only)
    hit = json.loads(done.stdout)["hits"][0]
    assert (hit["title"], hit["snippet"]) == (name[:-4], "Ünïcode words.")


def test_every_way_to_write_a_path_names_the_same_video(lasting, tmp_path, monkeypatch):
    path = making.blank(tmp_path / "my talk%20.mkv", 2)
    video = ingest(lasting, path).video_id
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in (
        path.name,
        f"~/{path.name}",
        path.as_uri(),
        f'"{path}"',
        f" '{path}'\n",
        f"../{tmp_path.name}/{path.name}",
    ):
        assert lasting.ingest_video(name).video_id == lasting.get_ingest_status(name).video_id == video


def test_a_truncated_file_yields_what_is_there_and_says_how_much(lasting, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(making.DEMO.read_bytes()[:150_000])
    status = ingest(lasting, path, embed=False)
    assert "cut short" in status.notes[0] and "Good morning" in said(lasting, status.video_id)
    assert 5 < lasting.get_video_timeline(path).duration_seconds < 20


@pytest.mark.slow
def test_damage_in_the_middle_costs_only_the_middle(lasting, tmp_path):
    data = bytearray(making.DEMO.read_bytes())
    data[130_000:170_000] = bytes(40_000)
    (path := tmp_path / "a.mp4").write_bytes(data)
    status = ingest(lasting, path)
    assert any("damaged" in note for note in status.notes)
    hits = lasting.search_videos("failures on purpose", status.video_id).hits
    assert hits[0].timestamp_seconds == pytest.approx(20.5, abs=1.5)


def test_a_replaced_file_is_never_shown_beside_the_old_text(lasting, tmp_path):
    path = making.slideshow(tmp_path / "a.mp4", [["The old wording"]])
    old = ingest(lasting, path).video_id
    before = path.stat()
    making.slideshow(path, [["A new wording"]])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    frame = lasting.peek_frame(old, 1)
    assert not frame.exact and frame.ocr[0].text == "The old wording" and "changed" in frame.note
    assert lasting.search_videos("wording", old).hits[0].url is None
    with refused("NOT_INGESTED", "has changed"):
        lasting.get_transcript(path)
    assert ingest(lasting, path).video_id != old and lasting.peek_frame(path, 1).ocr[0].text == "A new wording"


def test_large_files_that_differ_between_the_samples_stay_apart_and_copies_merge(library, tmp_path):
    first = making.captioned(tmp_path / "first.mkv", ["The first file."])
    os.truncate(first, local.WHOLE_HASH_BYTES + 1000)
    second, copy = (shutil.copy(first, tmp_path / name) for name in ("second.mkv", "copy.mkv"))
    with second.open("r+b") as file:
        file.seek(1_000_000)
        file.write(b"\1")
    assert local.identify(first).id == local.identify(second).id
    one, two = (ingest(library, path, visual=False, embed=False).video_id for path in (first, second))
    provisional = library.ingest_video(copy, visual=False, embed=False).video_id
    assert one != two and library.wait(provisional).video_id == one and library.list_videos().count == 2
    assert said(library, one) == "The first file." and said(library, two) == ""


@pytest.mark.parametrize(
    "content",
    [
        "ffconcat version 1.0\nfile other.mkv\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n",
        "",
        "Just some text, " * 200,
    ],
)
def test_a_playlist_or_text_posing_as_media_is_refused_and_opens_nothing(lasting, site, tmp_path, content):
    making.blank(tmp_path / "other.mkv", 2)
    (path := tmp_path / "a.mp4").write_text(content.format(url=site.url("/a.ts")))
    with refused("UNSUPPORTED_MEDIA"):
        lasting.ingest_video(path)
    assert not site.requests


def test_a_pipe_is_refused_without_waiting_for_it(lasting, tmp_path):
    os.mkfifo(path := tmp_path / "a.mp4")
    with refused("UNSUPPORTED_MEDIA"):
        lasting.ingest_video(path)


@pytest.mark.parametrize("source", ["color=s=16x16:r=1/3600:d=90000", "color=s=8200x4400:d=0.04"])
def test_a_video_past_a_limit_is_refused_at_once(lasting, tmp_path, source):
    making.ffmpeg(f"-f lavfi -i {source} -c:v ffv1", path := tmp_path / "a.mkv")
    with refused("LIMIT_EXCEEDED"):
        lasting.ingest_video(path)


def test_captions_past_the_limit_are_refused_unread(lasting, tmp_path):
    path = making.captioned(tmp_path / "a.mkv", ["Words."])
    os.truncate(path.with_suffix(".vtt"), 10**9)
    assert ingest(lasting, path).error.code == "LIMIT_EXCEEDED"
