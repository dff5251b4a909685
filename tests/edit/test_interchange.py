"""Each export is read back, and compared frame for frame. FCPXML has no reader that is right at NTSC rates."""

from fractions import Fraction
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from tests import clips
from video_context.core.records import MediaFormat
from video_context.edit import edit_log
from video_context.edit.interchange import timecode

CASES = {  # the rate, the embedded timecode, and the number of that frame
    "25": (Fraction(25), "10:00:00:00", 900_000),
    "23.976": (Fraction(24000, 1001), "01:00:00:00", 86_400),
    "29.97 drop": (Fraction(30000, 1001), "01:00:59;20", 109_682),
    "29.97": (Fraction(30000, 1001), "01:00:00:00", 108_000),
}
SPANS = [(0, 5, 30), (25, 60, 71), (50, 31, 45)]  # position, first frame, end


def opentimelineio():
    return pytest.importorskip("opentimelineio", reason="needs the dependency group otio, which takes a C++ compiler")


@pytest.fixture(scope="module", params=CASES)
def case(request, lasting, tmp_path_factory):
    rate, start, first = CASES[request.param]
    folder = tmp_path_factory.mktemp("interchange")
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
    otio = opentimelineio()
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


def test_fcp7_has_stereo_as_one_pair_of_tracks(lasting, case, tmp_path):
    lasting.export_edit(case[0], path := tmp_path / "cut.xml")
    tracks = ElementTree.parse(path).findall("sequence/media/audio/track")
    assert [track.attrib for track in tracks] == [
        {"currentExplodedTrackIndex": index, "totalExplodedTrackCount": "2", "premiereTrackType": "Stereo"}
        for index in "01"
    ]
    for channel, track in zip("12", tracks, strict=True):
        item = track.find("clipitem")
        assert track.findtext("outputchannelindex") == item.findtext("sourcetrack/trackindex") == channel
        assert item.get("premiereChannelType") == "stereo"
        assert [link.findtext("groupindex") for link in item.iter("link")] == [None, "1", "1"]


@pytest.fixture(scope="module")
def overhanging(lasting, tmp_path_factory):
    """Two sources of 47 frames at 24 fps, which is 58.75 at 30. The second has 3 s of sound."""
    folder = tmp_path_factory.mktemp("ends")
    for seconds in (1.98, 3):
        picture = "-f lavfi -i color=s=64x36:r=24,trim=end_frame=47"
        making.ffmpeg(picture, f"-f lavfi -i sine=d={seconds} -preset ultrafast", folder / f"{seconds}.mp4")
    return [lasting.register(str(path)) for path in sorted(folder.iterdir())]


def source_ends(path):
    """For picture and for sound, the second of its media at which each clip ends."""
    if path.suffix == ".fcpxml":
        root = ElementTree.parse(path).getroot()
        lengths = {asset.get("id"): Fraction(asset.get("duration")[:-1]) for asset in root.iter("asset")}
        found = [], []
        for clip in root.iter("asset-clip"):
            end = Fraction(clip.get("start")[:-1]) + Fraction(clip.get("duration")[:-1])
            assert end <= lengths[clip.get("ref")]
            if clip.get("srcEnable") != "audio":
                found[0].append(end)
            found[1].append(end)
        return found
    timeline = opentimelineio().adapters.read_from_file(str(path), **({"rate": 30} if path.suffix == ".edl" else {}))
    return [
        [clip.source_range.end_time_exclusive().to_seconds() for clip in track.find_clips()]
        for track in (timeline.video_tracks()[0], timeline.audio_tracks()[0])
    ]


@pytest.mark.parametrize("suffix", ["otio", "xml", "edl", "fcpxml"])
@pytest.mark.parametrize("rate_first", [True, False])
def test_no_clip_runs_past_its_media(lasting, overhanging, tmp_path, suffix, rate_first):
    adds = [{"op": "add", "video_id": video} for video in overhanging]
    rate = [{"op": "format", "fps": 30}]
    ops = [*(rate + adds if rate_first else adds + rate), {"op": "split", "at": 4 / 30}]
    edit = lasting.apply_edit_ops(lasting.create_edit().edit_id, ops)
    assert edit.clips[1].end_seconds == edit.clips[2].start_seconds == pytest.approx(58 / 30)
    result = lasting.export_edit(edit.edit_id, path := tmp_path / f"cut.{suffix}")
    picture, sound = source_ends(path)
    assert len(picture) == 3 and 46 / 24 < max(picture) <= 47 / 24 and 2.9 < max(sound) <= 3
    assert any("sound outlasts" in loss for loss in result.not_carried)
    assert not any("gap" in loss for loss in result.not_carried)


def test_an_edit_saved_with_too_long_a_source_is_cut_short_and_says_so(lasting, overhanging, tmp_path):
    known = edit_log.load(lasting.context.notebook, lasting.create_edit(video_ids=overhanging[:1]).edit_id).steps[0]
    longer = known.sources[0].model_copy(update={"duration": 3, "exact_end": None})
    edit = edit_log.create(
        lasting.context.notebook, edit_log.Edit("long", "", [known.model_copy(update={"sources": [longer]})], [None])
    )
    result = lasting.export_edit(edit.id, path := tmp_path / "cut.fcpxml")
    assert source_ends(path) == ([Fraction(47, 24)], [Fraction(47, 24)])
    assert result.not_carried == ["The edit runs past the end of its media, so there is a gap of 25 frames."]


@given(st.integers(0, 2_500_000), st.sampled_from([30000, 60000]), st.booleans())
def test_timecode_agrees_with_opentimelineio_both_ways(frame, numerator, drop_frame):
    otio = opentimelineio()
    rate = Fraction(numerator, 1001)
    written = timecode.format_timecode(frame, rate, drop_frame)
    assert written == otio.opentime.to_timecode(otio.opentime.RationalTime(frame, float(rate)), float(rate), drop_frame)
    assert timecode.first_frame(MediaFormat(rate=rate, timecode=written)) == frame


@pytest.mark.parametrize(("rate", "expected"), [(15, "01:51:06:10"), (120, "00:13:53:40")])
def test_timecode_counts_at_rates_that_smpte_does_not_list(rate, expected):
    assert timecode.format_timecode(100_000, Fraction(rate), drop_frame=False) == expected
    assert timecode.first_frame(MediaFormat(rate=Fraction(rate), timecode=expected)) == 100_000
