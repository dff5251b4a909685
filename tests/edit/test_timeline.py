from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from testkit.client import ToolFailed, connect
from tests.clips import pages_of, source_of, timeline_of
from tests.conftest import ingest, refused
from video_context import VideoContextError
from video_context.edit import edit_log
from video_context.mcp import server


@pytest.fixture(scope="module")
def video(lasting, tmp_path_factory):
    path = making.slideshow(tmp_path_factory.mktemp("edit") / "a.mp4", [["One"]], each=60)
    path.with_suffix(".vtt").write_text(
        making.vtt([(2, 4, "Opening words."), (30, 33, "The heron lands."), (58, 60, "Bye.")])
    )
    return ingest(lasting, path).video_id


def layout(edit):
    return [(clip.start_seconds, clip.source_start_seconds, clip.source_end_seconds) for clip in edit.clips]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ({"op": "split", "at": 4}, [(0, 0, 4), (4, 4, 10), (10, 20, 30)]),
        ({"op": "trim", "clip_id": "c1.1", "start": 2, "end": "0:05"}, [(0, 2, 5), (3, 20, 30)]),
        ({"op": "trim", "clip_id": "c1.1", "start": 2, "end": 5, "ripple": False}, [(2, 2, 5), (10, 20, 30)]),
        ({"op": "move", "clip_id": "c1.2", "at": 5}, [(0, 0, 5), (5, 20, 30), (15, 5, 10)]),
        ({"op": "move", "clip_id": "c1.1", "at": 25, "ripple": False}, [(10, 20, 30), (25, 0, 10)]),
        ({"op": "reorder", "clip_ids": ["c1.2", "c1.1"]}, [(0, 20, 30), (10, 0, 10)]),
        ({"op": "remove", "clip_id": "c1.1"}, [(0, 20, 30)]),
        ({"op": "remove", "clip_id": "c1.1", "ripple": False}, [(10, 20, 30)]),
        ({"op": "cut", "ranges": [[1, 2], [8, 13]]}, [(0, 0, 1), (1, 2, 8), (7, 23, 30)]),
    ],
)
def test_each_operation_and_its_undo_and_redo(lasting, video, op, expected):
    edit = lasting.create_edit().edit_id
    before = lasting.apply_edit_ops(
        edit, [{"op": "add", "video_id": video, "start": s, "end": s + 10} for s in (0, 20)]
    )
    after = lasting.apply_edit_ops(edit, [op])
    assert (before.width, before.fps, layout(after)) == (960, "5", expected)
    assert lasting.undo_edit(edit).clips == before.clips
    assert lasting.undo_edit(edit, redo=True).clips == lasting.get_edit(edit).clips == after.clips


def test_a_batch_is_whole_checks_its_revision_and_can_be_retried(lasting, video):
    with connect(server.create(lambda: lasting)) as call:
        edit = call("create_edit", name="Test", video_ids=[video])["edit_id"]
        split = {"op": "split", "at": 5}
        for bad, saying in (
            ({"op": "remove", "clip_id": "c9"}, r"ops\[1\] \(remove\): There is no clip"),
            ({"op": "trim"}, r"ops\[1\].trim.clip_id"),
        ):
            with pytest.raises(ToolFailed, match=f"^INVALID_ARGUMENT: {saying}"):
                call("apply_edit_ops", edit_id=edit, ops=[split, bad])
        guarded = {"edit_id": edit, "ops": [split], "expected_revision": 1}
        assert [call("apply_edit_ops", **guarded, idempotency_key="k")["revision"] for _ in range(2)] == [2, 2]
        for conflicting in (guarded, {"edit_id": edit, "ops": [{"op": "split", "at": 9}], "idempotency_key": "k"}):
            with pytest.raises(ToolFailed, match=r"^REVISION_CONFLICT"):
                call("apply_edit_ops", **conflicting)
        assert call("get_edit", edit_id=edit)["clip_count"] == 2 and call("get_edit")["edits"][edit] == "Test"
    with refused("INVALID_ARGUMENT", "nothing to redo"):
        lasting.undo_edit(edit, redo=True)


def test_a_long_edit_comes_in_pages_over_mcp_and_whole_in_python(lasting, video):
    with connect(server.create(lambda: lasting)) as call:
        edit = call("create_edit")["edit_id"]
        preview = call("apply_edit_ops", edit_id=edit, ops=[{"op": "add", "video_id": video, "end": 1}] * 600)
        pages = pages_of(call, "get_edit", edit_id=edit)
    assert preview["clip_count"] == 600 and preview["next_offset"] == len(preview["clips"]) < 40
    whole = lasting.get_edit(edit).as_dict()["clips"]
    assert len(whole) == 600 and [clip for page in pages for clip in page["clips"]] == whole


def test_a_clip_from_a_hit_or_a_note_remembers_why(lasting, video):
    note = lasting.add_note(video, 40, 44, "The lake at dusk").note_id
    ops = [{"op": "add", "query": "heron"}, {"op": "add", "note_id": note}]
    hit, noted = lasting.apply_edit_ops(lasting.create_edit().edit_id, ops).clips
    assert "The heron lands." in hit.reason and hit.source_start_seconds == pytest.approx(29.9, abs=0.2)
    assert (noted.note_id, noted.reason) == (note, "hypothesis note: The lake at dusk")


def test_captions_stay_with_their_clips(lasting, video, tmp_path):
    edit = lasting.create_edit(video_ids=[video]).edit_id
    lasting.apply_edit_ops(
        edit,
        [{"op": "captions", "cues": [[10, 14, "Stay"]]}, {"op": "split", "at": 12}, {"op": "cut", "ranges": [[0, 7]]}],
    )
    lasting.export_edit(edit, tmp_path / "a.srt")
    assert (tmp_path / "a.srt").read_text() == "1\n00:00:03,000 --> 00:00:07,000\nStay\n\n"


@pytest.mark.parametrize(
    ("ops", "long_cue"),
    [
        ([{"op": "split", "at": 15}], (1, 20)),
        ([{"op": "cut", "ranges": [[12, 13], [15, 16]]}], (1, 18)),
        ([{"op": "split", "at": 15}, {"op": "trim", "clip_id": "c1.1", "end": 14}], (1, 19)),
        ([{"op": "split", "at": 15}, {"op": "trim", "clip_id": "c1.2", "start": 25}], (1, 15)),
    ],
)
def test_a_long_caption_with_others_inside_it_stays_whole(ops, long_cue):
    inner = [[second, second + 0.4, f"Short {second}"] for second in range(2, 10)]
    begun = [{"op": "add", "video_id": "v"}, {"op": "captions", "cues": [[1, 20, "Long"], *inner]}]
    cues = timeline_of(begun + ops, 30, Fraction(25)).captions()
    assert [cue[:3] for cue in cues] == [(*long_cue, "Long"), *map(tuple, inner)]


def test_undo_restores_the_format_after_a_source_is_added_again():
    add = [{"op": "add", "video_id": "v"}]
    edit = edit_log.Edit("e", "", [], []).after(
        edit_log.Step(batch=add, sources=[source_of(10, Fraction(25), width=1280)])
    )
    again = edit.after(edit_log.Step(batch=add, sources=[source_of(10, Fraction(30), width=640)]))
    undone = again.after(edit_log.Step(kind="undo")).timeline
    assert (undone.format, undone.clips) == (edit.timeline.format, edit.timeline.clips)


def test_a_one_command_edit_takes_no_other_edits_name(lasting, video):
    teaser = lasting.create_edit("teaser").edit_id
    made = [lasting.quick_edit("teaser", [(video, 0, end)]).edit_id for end in (1, 2, 1)]
    assert lasting.get_edit("teaser").edit_id == teaser
    assert [lasting.get_edit(each).name for each in made] == ["teaser (2)", "teaser (3)", "teaser (2)"]


TIME, CLIP = st.integers(0, 600).map(lambda tenths: tenths / 10), st.sampled_from(["c1.1", "c1.2", "c2.1", "c3.1"])
OPS = st.one_of(
    st.builds(
        lambda a, b, at: {"op": "add", "video_id": "v", "start": a, "end": a + b, "at": at},
        TIME,
        TIME,
        st.none() | TIME,
    ),
    st.builds(lambda at: {"op": "split", "at": at}, TIME),
    st.builds(lambda c, a, r: {"op": "trim", "clip_id": c, "start": a, "ripple": r}, CLIP, TIME, st.booleans()),
    st.builds(lambda c, at, r: {"op": "move", "clip_id": c, "at": at, "ripple": r}, CLIP, TIME, st.booleans()),
    st.builds(lambda c, r: {"op": "remove", "clip_id": c, "ripple": r}, CLIP, st.booleans()),
    st.lists(TIME, min_size=4, max_size=4, unique=True)
    .map(sorted)
    .map(lambda t: {"op": "cut", "ranges": [t[:2], t[2:]]}),
)


def source_frames(timeline):
    frames = [None] * timeline.length
    for clip in timeline.clips:
        frames[clip.position : clip.end] = range(first := round(clip.start * timeline.rate), first + clip.length)
    return frames


@given(st.lists(OPS, max_size=8))
def test_any_history_keeps_clips_apart_replays_the_same_and_undoes(ops):
    source = source_of(120, Fraction(30000, 1001))
    media_format = source.format
    edit = edit_log.Edit("e", "", [], []).after(
        edit_log.Step(batch=[{"op": "add", "video_id": "v", "end": 40}] * 2, sources=[source])
    )
    for op in ops:
        try:
            later = edit.after(edit_log.Step(batch=[op]))
        except VideoContextError:
            continue
        clips = later.timeline.clips
        assert all(a.end <= b.position for a, b in pairwise(clips)) and len({clip.id for clip in clips}) == len(clips)
        assert all(clip.length > 0 and clip.position >= 0 for clip in clips)
        assert later.after(edit_log.Step(kind="undo")).timeline.clips == edit.timeline.clips
        if op["op"] == "cut":
            gone = {
                frame
                for a, b in op["ranges"]
                for frame in range(round(Fraction(a) * media_format.rate), round(Fraction(b) * media_format.rate))
            }
            kept = [frame for at, frame in enumerate(source_frames(edit.timeline)) if at not in gone]
            assert source_frames(later.timeline) == kept[: later.timeline.length] and not any(
                kept[later.timeline.length :]
            )
        edit = later
    stored = [edit_log.Step.model_validate_json(step.model_dump_json(exclude_defaults=True)) for step in edit.steps]
    assert edit_log.Edit("e", "", stored, edit.keys).timeline.clips == edit.timeline.clips
