"""One decode of the picture, shared by readers that may fail, stop early or never start."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import islice, takewhile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from tests.conftest import refused
from video_context.core import settings
from video_context.extractors import scenes
from video_context.extractors.screen import ocr, scan
from video_context.media import decoding
from video_context.media.h264_references import AnchorFollower
from video_context.media.picture_feed import PictureFeed, open_feeds

TITLES = ["Harbour cranes at dawn", "Wheat prices this winter", "Questions and answers"]
FRAME_COUNT = 150


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Three shots of two seconds, each with a title over a picture that pans."""

    @cache
    def banner(shot):
        return making.page([TITLES[shot]], (480, 70), 26, left=20, top=20)

    def picture_at(seconds):
        shot = int(seconds / 2)
        return np.vstack([banner(shot), making.scenery(10 * shot + seconds / 4, (480, 200))])

    return making.film(tmp_path_factory.mktemp("feed") / "a.mp4", picture_at, 6, fps=25)


@pytest.fixture
def decoded(monkeypatch):
    """The size of each packet that is given to a decoder."""
    sizes = []
    decode = decoding.decode

    def counting(stream, packet, damage):
        if packet is not None:
            sizes.append(packet.size)
        return decode(stream, packet, damage)

    monkeypatch.setattr(decoding, "decode", counting)
    return sizes


def read_together(path, *readers):
    """Run each reader on a feed of one decode, and return what each returned or raised."""

    def read(reader, feed):
        with closing(feed):
            return reader(feed)

    with ThreadPoolExecutor(len(readers)) as pool, open_feeds(path, 0, len(readers)) as feeds:
        futures = [pool.submit(read, reader, feed) for reader, feed in zip(readers, feeds, strict=True)]
        return [future.exception(timeout=60) or future.result() for future in futures]


def count_frames(feed):
    return sum(1 for _ in feed.frames())


def sample_times(feed):
    return [(picture.time, seconds) for picture, seconds in feed.samples()]


def test_one_decode_gives_the_scenes_and_the_lines_of_separate_decodes(video, decoded, tmp_path):
    engine, _ = ocr.load(settings.load(), "en", lambda *_: None)

    def find_scenes(feed):
        return scenes.boundaries(feed, 6, lambda _: None)

    def read_screen(feed):
        return scan.scan(feed, 6, engine, None, tmp_path / "keyframes.mkv", lambda _: None)

    boundaries, screen = read_together(video, find_scenes, read_screen)
    assert len(decoded) == FRAME_COUNT
    assert [boundary.time for boundary in boundaries] == [2, 4]
    assert [line.text for line in screen.lines] == TITLES
    assert boundaries == find_scenes(PictureFeed(video, 0))
    assert screen == read_screen(PictureFeed(video, 0))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.mp4", "libx265 -x265-params log-level=0"), ("a.mpg", "mpeg2video")],
)
def test_samples_fall_on_the_same_frames_whether_or_not_the_decode_is_shared(tmp_path, name, codec):
    making.ffmpeg(f"-f lavfi -i testsrc2=s=128x72:r=30:d=3 -c:v {codec} -bf 3", tmp_path / name)
    (alone,) = read_together(tmp_path / name, sample_times)
    assert any(seconds > 1.5 / 30 for _, seconds in alone)  # B-frames were skipped.
    assert read_together(tmp_path / name, sample_times, count_frames) == [alone, 90]


def test_each_reader_has_frames_of_its_own_over_the_same_pixels(video):
    def convert(feed):
        return [(picture, picture.colour(None)) for picture in islice(feed.frames(), 20)]

    alone = convert(PictureFeed(video, 0))
    first, second = read_together(video, convert, convert)
    for (_, expected), (one, one_image), (other, other_image) in zip(alone, first, second, strict=True):
        assert one.frame is not other.frame and one.frame.planes[0].buffer_ptr == other.frame.planes[0].buffer_ptr
        assert np.array_equal(one_image, expected) and np.array_equal(other_image, expected)


def test_readers_that_fail_stop_early_or_never_start_do_not_hold_up_another(video):
    def fail(feed):
        frames = feed.frames()
        next(frames)
        raise ValueError("broken")

    failed, first, _, count = read_together(video, fail, lambda feed: next(feed.frames()), lambda _: None, count_frames)
    assert (str(failed), first.time, count) == ("broken", 0, FRAME_COUNT)


def test_the_decode_waits_for_an_idle_feed_until_another_thread_closes_it(video, decoded):
    with ThreadPoolExecutor(1) as pool, open_feeds(video, 0, 2) as (idle, busy):
        count = pool.submit(count_frames, busy)
        time.sleep(0.3)
        assert len(decoded) < 40 and not count.done()
        idle.close()
        assert count.result(timeout=60) == FRAME_COUNT


def test_leaving_the_context_ends_the_decode_and_interrupts_a_waiting_reader(video, decoded):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        threads = set(threading.enumerate())
        with open_feeds(video, 0, 2) as (_, feed):
            count = pool.submit(count_frames, feed)
            time.sleep(0.1)
        assert set(threading.enumerate()) <= threads and len(decoded) < 40
        with refused("INGEST_INTERRUPTED"):
            count.result(timeout=60)


def test_an_error_in_decoding_reaches_every_reader(tmp_path):
    (tmp_path / "a.mp4").write_text("This is no video.")
    errors = read_together(tmp_path / "a.mp4", count_frames, sample_times)
    assert [error.code for error in errors] == ["UNSUPPORTED_MEDIA"] * 2


def test_every_feed_learns_of_damage(video, tmp_path):
    making.ffmpeg("-i", video, "-c copy -bsf:v", ["noise=amount=between(n\\,60\\,70)"], tmp_path / "a.mp4")

    def damage(feed):
        count_frames(feed)
        return feed.damage

    (alone,) = read_together(tmp_path / "a.mp4", damage)
    assert alone.matters and read_together(tmp_path / "a.mp4", damage, damage) == [alone, alone]


def assert_samples_are_the_true_frames(path, seconds):
    samples = takewhile(lambda sample: sample[0].time < seconds, PictureFeed(path, 0).samples())
    sampled = {picture.time: picture.gray().copy() for picture, _ in samples}
    frames = takewhile(lambda picture: picture.time < seconds, PictureFeed(path, 0).frames())
    differing = [
        each.time for each in frames if each.time in sampled and not np.array_equal(each.gray(), sampled[each.time])
    ]
    assert len(sampled) > seconds and differing == []


@pytest.mark.parametrize(
    ("x264_options", "drops_b_frames"),
    [
        ("ref=1", True),
        ("ref=1:slices=3:keyint=25:repeat-headers=1:cabac=0", True),
        ("ref=1:bframes=8:b-pyramid=strict:open-gop=1:keyint=30:weightp=2", None),
        ("ref=1:bframes=16", False),  # whose anchors are too far apart
        ("ref=2", False),
        ("ref=4:weightp=2", False),
        ("ref=1:interlaced=1", False),
    ],
)
def test_sampling_a_screen_recording_leaves_its_text_as_it_is(tmp_path, decoded, x264_options, drops_b_frames):
    """Its B-frames are nearly empty, and with several references the other frames still refer to them."""
    lines = [f"request {number} took {number * 37 % 100} ms" for number in range(40)]

    @cache
    def screen(scrolled):
        return making.page(lines[scrolled : scrolled + 8], (320, 240), height=14)

    options = f"-x264-params b-adapt=0:scenecut=0:{x264_options}"
    path = making.film(tmp_path / "a.mp4", lambda time: screen(int(time * 3.3) % 5), 4, fps=30, options=options)
    list(PictureFeed(path, 0).samples())
    if drops_b_frames is not None:
        assert (len(decoded) < 40) == drops_b_frames
    assert_samples_are_the_true_frames(path, 4)


@given(st.lists(st.binary(max_size=30), max_size=4), st.lists(st.sampled_from([b"\x67", b"\x68", b"\x65", b"\x41"])))
def test_damaged_headers_raise_nothing(bodies, kinds):
    units = [kind + body for kind, body in zip(kinds, bodies, strict=False)]
    assert AnchorFollower([]).needs_only_the_last_anchor(units) in (True, False)
    assert not AnchorFollower([]).needs_only_the_last_anchor([b"\x41" + body for body in bodies])


def test_sampling_a_real_screencast_leaves_its_text_as_it_is(shared):
    assert_samples_are_the_true_frames(shared / "recordings" / "narrated_screencast.mp4", 16)
