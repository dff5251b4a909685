"""Each export is read back by an independent parser, and compared frame for frame."""

from fractions import Fraction
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import clips, making
from video_context.edit.handoff import sequence
from video_context.records import Format

CASES = {  # the rate, the embedded timecode, and the number of that frame
    "25": (Fraction(25), "10:00:00:00", 900_000),
    "23.976": (Fraction(24000, 1001), "01:00:00:00", 86_400),
    "29.97 drop": (Fraction(30000, 1001), "01:00:59;20", 109_682),
    "29.97": (Fraction(30000, 1001), "01:00:00:00", 108_000),
}
SPANS = [(0, 5, 30), (25, 60, 71), (50, 31, 45)]  # position, first frame, end


@pytest.fixture(scope="module", params=CASES)
def case(request, lasting, tmp_path_factory):
    rate, start, first = CASES[request.param]
    folder = tmp_path_factory.mktemp("handoff")
    making.ffmpeg(
        "-i",
        clips.numbered(folder / "s.mp4", 4, rate),
        f"-c:v copy -ac 2 -timecode {start}",
        path := folder / "Tâke #1 & <2>.mov",
    )
    video = lasting.register(str(path))
    lasting.add_note(video, float(65 / rate), float(66 / rate), "Look <here> &\nnow")
    ops = [
        {"op": "add", "video_id": video, "start": float(a / rate), "end": float(b / rate), "at": float(at / rate)}
        for at, a, b in SPANS
    ]
    edit = lasting.apply_edit_ops(
        lasting.create_edit("Cut <1>").edit_id, [*ops, {"op": "volume", "gain_db": -3}]
    ).edit_id
    return edit, rate, first, path


@pytest.mark.parametrize(("suffix", "adapter"), [("otio", "otio_json"), ("xml", "fcp_xml"), ("edl", "cmx_3600")])
def test_opentimelineio_reads_back_the_same_frames(lasting, case, tmp_path, suffix, adapter):
    edit, rate, first, source = case
    result = lasting.export_edit(edit, path := tmp_path / f"cut.{suffix}")
    timeline = otio.adapters.read_from_file(str(path), adapter, **({"rate": float(rate)} if suffix == "edl" else {}))
    assert timeline.video_tracks() and timeline.audio_tracks()
    for track in timeline.tracks:
        found = [
            (clip.range_in_parent().start_time, clip.source_range.start_time, clip.source_range.end_time_exclusive())
            for clip in track.find_clips()
        ]
        assert [tuple(round(time.value_rescaled_to(float(rate)), 3) for time in each) for each in found] == [
            (at, first + a, first + b) for at, a, b in SPANS
        ]
    url = timeline.video_tracks()[0].find_clips()[0].media_reference.target_url
    assert url.replace("//localhost", "//") == (str(source) if suffix == "edl" else source.as_uri())
    markers = [
        *timeline.tracks.markers,
        *(marker for clip in timeline.video_tracks()[0].find_clips() for marker in clip.markers),
    ]
    assert [(each.name, each.marked_range.start_time.value) for each in markers] == [
        ("Look <here> & now", first + 65 if suffix == "otio" else 30)
    ]
    assert any("Volume" in loss for loss in result.not_carried) == (suffix != "xml")


def test_fcpxml_has_the_same_frames_in_rational_time(lasting, case, tmp_path):
    edit, rate, first, source = case
    lasting.export_edit(edit, path := tmp_path / "cut.fcpxml")
    root = ElementTree.parse(path).getroot()

    def frames(element, *names):
        return tuple(Fraction(element.get(name)[:-1]) * rate for name in names)

    assert [frames(clip, "offset", "start", "duration") for clip in root.iter("asset-clip")] == [
        (at, first + a, b - a) for at, a, b in SPANS
    ]
    asset = root.find("resources/asset")
    assert frames(asset, "start") == (first,) and frames(root.find("resources/format"), "frameDuration") == (1,)
    assert (asset.get("name"), asset[0].get("src"), asset.get("audioChannels")) == (source.name, source.as_uri(), "2")
    assert frames(root.find(".//gap"), "offset", "duration") == (36, 14) and frames(
        root.find(".//marker"), "start"
    ) == (first + 65,)
    assert root.find(".//sequence").get("tcFormat") == ("DF" if first == 109_682 else "NDF")


@given(st.integers(0, 2_500_000), st.sampled_from([30000, 60000]), st.booleans())
def test_timecode_agrees_with_opentimelineio_both_ways(frame, numerator, drop_frame):
    rate = Fraction(numerator, 1001)
    written = sequence.timecode(frame, rate, drop_frame)
    assert written == otio.opentime.to_timecode(otio.opentime.RationalTime(frame, float(rate)), float(rate), drop_frame)
    assert sequence.first_frame(Format(rate=rate, timecode=written)) == frame
