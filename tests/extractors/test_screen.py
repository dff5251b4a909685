"""Reading the text on screen, through whole ingests of videos whose lines are known."""

import json
import shutil

import numpy as np
import pytest
from rapidfuzz import fuzz

from testkit import making, screens
from tests.conftest import ingest
from video_context.core.reading_order import reading_order


def lines_at(library, video, time):
    return [line.text for line in library.peek_frame(video, time, return_image=False).ocr]


SLOW_SCREENS = (screens.ultra_hd, screens.shaking, screens.distractions)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(make, id=make.__name__, marks=[pytest.mark.slow] if make in SLOW_SCREENS else [])
        for make in screens.ALL
    ],
)
def test_every_line_is_found_once_with_its_span(lasting, tmp_path, make):
    scene = make(1)
    status = ingest(lasting, making.film(tmp_path / "scene.mp4", scene.picture_at, scene.seconds))
    for line, start, end in scene.shown:
        hit = lasting.search_videos(line, status.video_id, limit=1).hits[0]
        assert fuzz.ratio(line, hit.snippet.partition("\n")[0]) >= 95
        assert (hit.timestamp_seconds, hit.end_seconds) == pytest.approx((start, end), abs=1)
    glimpsed = 5 if make is screens.scrolling else 0  # real lines that pass in under a second
    assert status.capabilities.ocr.block_count <= len(scene.shown) + glimpsed
    lasting.delete_video(status.video_id)


@pytest.mark.slow
def test_brief_subtitles_are_read_against_foliage_from_a_walking_camera(lasting, shared, tmp_path):
    scene = screens.over_footage(1, shared / "video" / "gopro_start_timecode.mp4")
    status = ingest(lasting, making.film(tmp_path / "a.mp4", scene.picture_at, scene.seconds))
    found = [lasting.search_videos(line, status.video_id, mode="exact").total for line, *_ in scene.shown]
    assert sum(map(bool, found)) >= 14 and status.capabilities.ocr.block_count <= 16
    assert status.capabilities.frames.count < 40


def test_a_slide_that_stays_is_one_hit_and_one_that_returns_says_when(lasting, tmp_path):
    first, second = ["Quarterly turbine figures", "Turbine output rose sharply"], ["Something else entirely"]
    video = ingest(
        lasting, making.slideshow(tmp_path / "a.mp4", [first, first, second, second, first], each=3)
    ).video_id
    hits = [hit for hit in lasting.search_videos("turbine", video).hits if hit.matched != "meaning"]
    assert len(hits) == 1 and hits[0].again_at_seconds == pytest.approx([12], abs=0.5)
    assert lasting.search_videos("turbine", video, start=10).hits[0].timestamp_seconds == pytest.approx(12, abs=0.5)
    assert lasting.search_videos("turbine", video, start=7, end=11, mode="exact").total == 0


@pytest.fixture(scope="module")
def misread(lasting, tmp_path_factory):
    """A video of three words that are drawn as OCR might misread them."""
    path = tmp_path_factory.mktemp("misread") / "a.mp4"
    slides = [["Kubemetes"], ["Postgre5QL"], ["Xlasticsearch"]]
    return ingest(lasting, making.slideshow(path, slides), embed=False).video_id


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("elasticsearch", "Xlasticsearch"),
        ("postgresql", "Postgre5QL"),
        pytest.param(
            "kubernetes",
            "Kubemetes",
            marks=pytest.mark.xfail(strict=True, reason="m for rn is two edits, and the search allows one"),
        ),
    ],
)
def test_one_misread_letter_does_not_hide_a_line(lasting, misread, word, shown):
    assert [hit.snippet for hit in lasting.search_videos(word, misread).hits] == [shown]


def test_camera_footage_gets_a_keyframe_for_each_shot_and_no_text(lasting, tmp_path):
    def picture_at(time):
        shot = int(time / 2)
        return making.scenery(8 * shot + time / 20, seed=1)  # Each shot is another part of one landscape.

    capabilities = ingest(lasting, making.film(tmp_path / "a.mp4", picture_at, 8), embed=False).capabilities
    assert 4 <= capabilities.frames.count <= 8 and capabilities.ocr.block_count == 0


@pytest.mark.slow
def test_the_last_minute_of_a_long_video_is_read(lasting, tmp_path):
    pages = [making.page([f"Slide number {number} of the day"], (480, 120), 24, 20, 30) for number in range(120)]
    video = ingest(lasting, making.film(tmp_path / "a.mp4", lambda time: pages[int(time / 60)], 7200, fps=0.1)).video_id
    assert lasting.search_videos("Slide number 119", video).hits[0].timestamp_seconds == 7140.001


def test_without_its_source_a_frame_is_the_keyframe_that_was_up_and_says_so(lasting, tmp_path):
    path = making.slideshow(tmp_path / "a.mp4", [["The first of two slides"], ["The second of two slides"]], each=4)
    video = ingest(lasting, path).video_id
    moved = shutil.move(path, tmp_path / "b.mp4")
    frame = lasting.peek_frame(video, 3.5)
    assert (frame.exact, frame.frame_timestamp_seconds, frame.width) == (False, 0, 960) and "keyframe" in frame.note
    assert [line.text for line in frame.ocr] == ["The first of two slides"]
    assert lasting.crop_region(video, 7, [0, 0, 0.6, 0.3]).ocr[0].text == "The second of two slides"
    again = lasting.ingest_video(moved)
    assert (again.video_id, again.cached) == (video, True) and lasting.peek_frame(video, 3.5).exact


def test_two_columns_are_read_one_after_the_other(lasting, tmp_path):
    left, right = screens.sentences(1, 4, 3), screens.sentences(2, 4, 3)
    picture = np.hstack([making.page(column, (640, 400), 26) for column in (left, right)])
    video = ingest(lasting, making.film(tmp_path / "a.mp4", lambda _: picture, 1)).video_id
    assert lines_at(lasting, video, 0.5) == left + right


def test_a_heading_over_two_columns_comes_first():
    boxes = {"title": (0.1, 0.05, 0.9, 0.1)} | {
        f"{side}{row}": (x, 0.3 + row / 10, x + 0.3, 0.35 + row / 10)
        for side, x in (("a", 0.1), ("b", 0.6))
        for row in range(3)
    }
    assert reading_order(sorted(boxes, reverse=True), boxes.get) == ["title", "a0", "a1", "a2", "b0", "b1", "b2"]


def test_a_script_without_a_model_is_named_in_the_status(open_library, tmp_path):
    status = ingest(
        open_library(ocr_backend="rapidocr"), making.slideshow(tmp_path / "a.mp4", [["Xin chao"]]), language="vi"
    )
    assert any("'vi' may be missing or garbled" in note for note in status.notes)


@pytest.mark.slow
def test_real_screens_are_read(lasting, shared, tmp_path):
    is_read = {}
    for screen in map(json.loads, (shared / "screens" / "references.jsonl").read_text().splitlines()):
        if screen["language"] == "ko":  # Its model is a separate download.
            continue
        path = tmp_path / f"{screen['file']}.mp4"
        making.ffmpeg(
            "-i", shared / "screens" / screen["file"], "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p", path
        )
        found = " ".join(lines_at(lasting, ingest(lasting, path, embed=False).video_id, 0))
        is_read[screen["file"]] = [fuzz.partial_ratio(line, found) >= 95 for line in screen["lines"]]
    assert np.mean(np.concatenate(list(is_read.values()))) >= 0.9
    assert [name for name, lines in is_read.items() if np.mean(lines) < 0.6] == []
