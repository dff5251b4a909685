import io
import json

import numpy as np
import pytest
from PIL import Image

from testkit import making
from tests.conftest import ingest, refused, run, said

DEMO = str(making.DEMO)


def spans(found):
    return [(fact.start_seconds, fact.end_seconds) for fact in found.facts]


@pytest.mark.parametrize("fps", [10, 24000 / 1001, 60])
def test_cuts_are_frame_exact_a_dissolve_is_found_and_a_flash_is_not(lasting, tmp_path, fps):
    cut, flash = round(1.3 * fps), round(2.2 * fps)

    def picture_at(time):
        number, shots = round(time * fps), [making.scenery(time, (320, 180), seed) for seed in range(3)]
        share = np.clip(time - 3.5, 0, 1)
        picture = shots[0] if number < cut else (1 - share) * shots[1] + share * shots[2]
        return np.clip(picture + 120.0 * (number == flash), 0, 255).astype(np.uint8)

    video = ingest(lasting, making.film(tmp_path / "a.mp4", picture_at, 6, fps), visual=False).video_id
    first, second, third = lasting.get_facts(video, "scene").facts
    assert (first.start_seconds, first.end_seconds, second.start_frame) == (0, pytest.approx(cut / fps, abs=1e-4), cut)
    assert (second.transition, third.transition, third.start_seconds) == ("cut", "dissolve", pytest.approx(4, abs=0.35))


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.02, 0.0001), (1, 0.03)])
def test_silences_follow_the_noise_floor(lasting, tmp_path, gain, noise):
    sound = f"aevalsrc='{gain}*0.4*sin(2*PI*300*t)*(1-between(t,2,3)-between(t,5,5.6)-between(t,7,7.1))+{noise}*(2*random(0)-1)':d=9"
    making.ffmpeg("-f lavfi -i", [sound], path := tmp_path / "a.wav")
    video = ingest(lasting, path, whisper_fallback=False).video_id
    assert np.array(spans(lasting.get_facts(video, "silence"))) == pytest.approx(np.array([(2, 3), (5, 5.6)]), abs=0.03)
    loud = lasting.get_facts(video, "loudness", start=0, end=1).facts[0]
    assert loud.level_db == pytest.approx(20 * np.log10(gain * 0.4 / 2**0.5), abs=0.6)


def test_a_loud_moment_is_a_highlight_with_its_reason(lasting, tmp_path):
    making.ffmpeg(
        "-f lavfi -i",
        ["aevalsrc='sin(2*PI*300*t)*(0.05+0.5*between(t,41,43))':d=90:s=8000"],
        path := tmp_path / "a.wav",
    )
    (found,) = lasting.get_facts(ingest(lasting, path, whisper_fallback=False).video_id, "highlight").facts
    assert found.start_seconds <= 41 < found.end_seconds <= 50 and "louder" in found.reason


def test_levels_come_free_with_whisper_and_scenes_need_the_file(lasting, tmp_path):
    making.ffmpeg("-t 7 -i", making.DEMO, path := tmp_path / "a.mp4")
    video = ingest(lasting, path, visual=False).video_id
    path.unlink()
    assert lasting.get_facts(video, "silence").facts and lasting.get_facts(video, "word").facts[0].text == "Good"
    with refused("FILE_NOT_FOUND"):
        lasting.get_facts(video, "scene")


def test_the_captions_own_words_are_aligned_to_the_sound(demo, lasting, tmp_path):
    heard = demo.get_facts(DEMO, "word").facts
    (path := tmp_path / "a.mp4").write_bytes(making.DEMO.read_bytes())
    words = [fact.text.replace("simple", "SIMPEL") for fact in heard]
    path.with_suffix(".vtt").write_text(making.vtt([(0, 27, " ".join(words))]))
    aligned = lasting.get_facts(ingest(lasting, path, visual=False).video_id, "word").facts
    assert [fact.text for fact in aligned] == words
    assert np.quantile([abs(a.end_seconds - b.end_seconds) for a, b in zip(aligned, heard, strict=True)], 0.9) < 0.2
    assert said(lasting, path).split() == words


def test_a_download_is_fetched_again_for_its_scenes_once(open_library, site, tmp_path):
    site.pages["/a.mp4"] = making.film(
        tmp_path / "a.mp4", lambda time: making.scenery(0, (320, 180), int(time)), 2
    ).read_bytes()
    library = open_library(allow_private_urls=True)
    video = ingest(library, site.url("/a.mp4")).video_id
    assert spans(library.get_facts(video, "scene")) == [(0, 1), (1, 2)]
    del site.pages["/a.mp4"]
    assert len(json.loads(run(library, "facts", video, "scene", "--json").stdout)["facts"]) == 2
    with refused("VIDEO_UNAVAILABLE"):
        library.get_facts(video, "silence")
    assert library.get_ingest_status(video).stage == "done"


def test_a_filmstrip_has_each_distinct_picture_once(tools):
    result = tools.raw("get_filmstrip", video_id=DEMO)
    assert json.loads(result.content[0].text)["tiles"] == pytest.approx([0, 7.2, 14.1, 20], abs=0.6)
    assert result.content[1].mime_type == "image/jpeg"
    assert tools("get_filmstrip", video_id=DEMO, start=9, end=16)["tiles"] == pytest.approx([9, 14.1], abs=0.6)


@pytest.mark.slow
def test_a_filmstrip_of_many_shots_fits_and_reaches_the_end(lasting, tmp_path):
    path = making.film(tmp_path / "a.mp4", lambda time: making.scenery(time, (320, 180), int(time) % 3), 200, fps=1)
    strip = lasting.get_filmstrip(ingest(lasting, path).video_id)
    assert len(strip.tiles) == 30 and strip.tiles[-1] > 180 and "Narrow" in strip.note
    assert max(Image.open(io.BytesIO(strip.image)).size) <= 2000
