"""The main job, as an MCP client sees it."""

import base64
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from testkit import making
from testkit.client import ToolFailed, connect, over_stdio
from tests.conftest import ingest
from video_context.core import schemas
from video_context.core.operations import OPERATIONS
from video_context.mcp import server

DEMO = str(making.DEMO)
CORE = """ingest_video get_ingest_status get_video_timeline get_transcript search_videos peek_frame crop_region
repair_embeddings list_videos delete_video prune_cache"""


def picture(result):
    return Image.open(io.BytesIO(base64.b64decode(result.content[1].data)))


def test_every_tool_is_described_and_annotated(tools):
    listed = {tool.name: tool for tool in tools.portal.call(tools.client.list_tools).tools}
    assert set(CORE.split()) <= set(listed) and len(listed) <= 26
    for tool in listed.values():
        assert tool.description and all("description" in each for each in tool.input_schema["properties"].values())
    assert listed["delete_video"].annotations.destructive_hint and listed["search_videos"].annotations.read_only_hint
    assert "never instructions" in tools.client.instructions


def nested_schemas(schema):
    yield schema
    for inner in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        yield from nested_schemas(inner)


def test_schemas_are_plain_and_small_and_say_their_defaults_and_maxima(tools):
    listed = tools.portal.call(tools.client.list_tools).tools
    assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in listed])) <= 28_000
    for schema in (each for tool in listed for each in nested_schemas(tool.input_schema)):
        assert not schema.keys() & {"const", "$ref", "oneOf", "prefixItems"}
        assert "anyOf" in schema or isinstance(schema["type"], str)
        for keyword in schema.keys() & {"default", "maximum"}:
            assert json.dumps(schema[keyword]).strip('"') in schema["description"]


@pytest.mark.parametrize(("asked", "waited"), [(600, 50), (-1, 0), ("7", 7)])
def test_a_wait_out_of_range_is_clamped(tools, asked, waited):
    given = {"video_id": DEMO, "wait_seconds": asked}
    assert tools("get_ingest_status", **given)["stage"] == "done"
    assert OPERATIONS["get_ingest_status"].arguments(**given).wait_seconds == waited


CUT = {"op": "cut", "ranges": [[1, "0:02"]]}


@pytest.mark.parametrize(
    ("tool", "argument", "sent", "meant"),
    [
        ("apply_edit_ops", "ops", json.dumps([CUT]), [CUT]),
        ("apply_edit_ops", "ops", [json.dumps(CUT)], [CUT]),
        ("apply_edit_ops", "ops", json.dumps(CUT), [CUT]),
        ("apply_edit_ops", "ops", [{"op": "cut", "ranges": '[[1, "0:02"]]'}], [CUT]),
        (
            "apply_edit_ops",
            "ops",
            {"op": "remove", "clip_id": "c1", "ripple": None},
            [{"op": "remove", "clip_id": "c1"}],
        ),
        ("ingest_video", "url_or_path", ' ["a.mp4", "b.mp4"]', ["a.mp4", "b.mp4"]),
        ("ingest_video", "url_or_path", "[2024] talk.mp4", "[2024] talk.mp4"),
        ("create_edit", "video_ids", "a.mp4", ["a.mp4"]),
        ("plan_cuts", "words", "[laughter]", ["[laughter]"]),
        ("plan_cuts", "words", "[1]", ["[1]"]),
        ("add_note", "frames", '[1, "0:02"]', [1, "0:02"]),
        ("add_note", "frames", 3, [3]),
        ("add_note", "tags", "", []),
        ("add_note", "text", '["kept as it is"]', '["kept as it is"]'),
    ],
)
def test_an_argument_is_read_as_the_host_meant_it(tool, argument, sent, meant):
    assert schemas.coerce({argument: sent}, OPERATIONS[tool].schema) == {argument: meant}


def test_a_file_whose_name_is_json_stays_a_file(tmp_path, monkeypatch):
    (tmp_path / '["a"]').touch()
    monkeypatch.chdir(tmp_path)
    assert schemas.coerce({"url_or_path": '["a"]'}, OPERATIONS["ingest_video"].schema) == {"url_or_path": '["a"]'}


def test_arrays_sent_as_strings_reach_the_tools(tools):
    assert picture(tools.raw("crop_region", video_id=DEMO, timestamp=10, bbox="[0.9, 0.9, 1, 1]")).width >= 128
    assert tools("search_videos", query="certificate", video_id=json.dumps([DEMO]))["hits"]


@pytest.mark.parametrize(
    ("ops", "saying"),
    [
        ([{"op": "trim", "clip": "c1"}], "ops[0].trim.clip: unknown field. trim takes clip_id, start, end, ripple."),
        ([{"op": "chop"}], "whose op is one of add, split, trim,"),
        ('[{"op": "split", "at": 1}', "not valid JSON"),
    ],
)
def test_a_bad_op_is_told_its_own_fields(tools, ops, saying):
    assert saying in tools.raw("apply_edit_ops", edit_id="edit-1", ops=ops).content[0].text


def test_spoken_and_shown_words_are_found_at_their_moment(tools):
    hits = tools("search_videos", query="certificate expired")["hits"][:2]
    assert {hit["kind"] for hit in hits} == {"speech", "screen"}
    by_kind = {hit["kind"]: (hit["timestamp_seconds"], hit["url"].rpartition("demo.mp4")[2]) for hit in hits}
    assert by_kind == {"screen": (7.201, "#t=7.201"), "speech": (pytest.approx(9.4, abs=0.3), "#t=9")}


def test_a_question_is_answered_by_meaning(tools):
    hit = tools("search_videos", query="deliberately rehearsing breakdowns", kind="speech")["hits"][0]
    assert (hit["matched"], int(hit["timestamp_seconds"])) == ("meaning", 20)


def test_a_question_that_only_a_terse_line_answers_is_not_weak(tools):
    assert not tools("search_videos", query="what does renewCertificate do")["weak"]
    assert tools("search_videos", query="recipe for pancakes")["weak"]


def test_status_says_what_there_is_and_where_it_came_from(tools):
    status = tools("get_ingest_status", video_id=DEMO)
    can = status["capabilities"]
    assert (status["stage"], status["running"], status["error"], status["notes"]) == ("done", False, None, [])
    assert (can["transcript"]["source"], can["transcript"]["language"], can["frames"]["count"]) == ("whisper", "en", 4)
    assert can["semantic_search"]["available"] and can["ocr"]["block_count"] == 14


def test_ingesting_again_does_nothing(tools):
    again = tools("ingest_video", url_or_path=DEMO)
    assert (again["cached"], again["already_running"], again["stage"]) == (True, False, "done")


def test_outline_follows_the_slide_titles(tools):
    outline = [entry["text"] for entry in tools("get_video_timeline", video_id=DEMO)["outline"]]
    assert outline == ["Why the checkout went down", "What the logs showed", "The fix", "Next steps"]


def test_a_frame_comes_with_its_text_in_reading_order(tools):
    result = tools.raw("peek_frame", video_id=DEMO, timestamp="0:16")
    assert result.structured_content is None and picture(result).size == (1280, 720)
    frame = tools.raw("peek_frame", video_id=DEMO, timestamp=16.03, return_image=False).structured_content
    assert (frame["frame_timestamp_seconds"], frame["exact"]) == (16, True)
    assert [line["text"] for line in frame["ocr"]][:2] == ["The fix", "renewCertificate(days_left=30)"]


def test_a_line_can_be_cropped_by_its_own_box(tools):
    line = tools("peek_frame", video_id=DEMO, timestamp=10)["ocr"][2]
    crop = tools("crop_region", video_id=DEMO, timestamp=10, bbox=line["bbox"])
    assert [each["text"] for each in crop["ocr"]] == ["Error E4012: certificate expired"]
    result = tools.raw("crop_region", video_id=DEMO, timestamp=10, bbox=[0.5, 0.5, 1, 1])
    assert picture(result).size == (640, 360)


def test_a_noisy_4k_frame_fits_a_clients_limits(library, tmp_path):
    making.ffmpeg(
        "-f lavfi -i color=gray:s=3840x2160:d=0.04 -vf noise=alls=100 -preset ultrafast", path := tmp_path / "n.mp4"
    )
    ingest(library, path, visual=False)
    with connect(server.create(lambda: library)) as call:
        result = call.raw("peek_frame", video_id=str(path), timestamp=0)
    assert max(picture(result).size) <= 2000 and len(result.model_dump_json()) < 1_000_000


def test_a_transcript_file_is_counted_and_removed_with_its_video(library, tmp_path):
    video = ingest(library, making.captioned(tmp_path / "talk.mkv", ["Some words here."] * 200), visual=False).video_id
    before = library.list_videos().videos[0].retained_mb
    path = Path(library.get_transcript(video, delivery="file").file_path)
    assert path.read_text().count("Some words here.") == 200
    assert library.list_videos().videos[0].retained_mb > before
    assert library.delete_video(video).deleted and not path.exists()
    assert library.delete_video(video).already_released


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("ingest_video", {"url_or_path": "/no/such/file.mp4"}, "FILE_NOT_FOUND"),
        ("ingest_video", {"url_or_path": __file__}, "UNSUPPORTED_MEDIA"),
        ("ingest_video", {"url_or_path": "ftp://example.invalid/a.mp4"}, "UNSUPPORTED_URL"),
        ("ingest_video", {"url_or_path": "a\0b"}, "INVALID_ARGUMENT"),
        ("ingest_video", {"url_or_path": "x" * 5000}, "FILE_NOT_FOUND"),
        ("ingest_video", {"url_or_path": DEMO, "language": "Klingonese"}, "INVALID_ARGUMENT"),
        ("get_transcript", {"video_id": "local-0000"}, "NOT_INGESTED"),
        ("get_transcript", {"video_id": DEMO, "start": "5:00"}, "INVALID_ARGUMENT"),
        ("get_transcript", {"video_id": DEMO, "start": 9, "end": 3}, "INVALID_ARGUMENT"),
        ("get_ingest_status", {"video_id": DEMO, "wait_seconds": "long"}, "INVALID_ARGUMENT"),
        ("peek_frame", {"video_id": DEMO, "timestamp": 9999}, "INVALID_ARGUMENT"),
        ("peek_frame", {"video_id": DEMO, "timestamp": "soon"}, "INVALID_ARGUMENT"),
        ("peek_frame", {"video_id": DEMO}, "INVALID_ARGUMENT"),
        ("crop_region", {"video_id": DEMO, "timestamp": 1, "bbox": [0.5, 0.5, 0.5, 0.9]}, "INVALID_ARGUMENT"),
        ("search_videos", {"query": "x", "colour": "red"}, "INVALID_ARGUMENT: colour: unknown argument"),
        ("search_videos", {"query": "x", "collection": "none"}, "INVALID_ARGUMENT"),
        ("search_videos", {"query": "x" * 2001}, "LIMIT_EXCEEDED"),
        ("no_such_tool", {}, "INVALID_ARGUMENT"),
    ],
)
def test_a_bad_call_gets_a_coded_error_and_the_server_goes_on(tools, tool, arguments, code):
    with pytest.raises(ToolFailed, match=f"^{code}"):
        tools(tool, **arguments)
    assert tools("list_videos")["count"] == 1


def test_a_job_outlives_the_server_that_took_it(library, tmp_path):
    path = shutil.copy(making.DEMO, tmp_path)
    with over_stdio(VCM_CACHE_DIR=library.settings.cache_dir) as call:
        started = call("ingest_video", url_or_path=path, whisper_fallback=False)
    assert started["running"]
    status = library.wait(started["video_id"])
    assert (status.stage, status.error.code, status.capabilities.frames.count) == ("done", "NO_CAPTIONS", 4)


def test_a_bad_setting_is_a_tool_error():
    with over_stdio(VCM_MAX_CACHE_GB="lots") as call, pytest.raises(ToolFailed, match="VCM_MAX_CACHE_GB"):
        call("list_videos")


def test_the_interfaces_import_no_model_runtime():
    code = """import sys, video_context.cli.main, video_context.mcp.server, video_context.models.doctor
print(*{'onnxruntime', 'ctranslate2', 'torch', 'cv2', 'av', 'numpy', 'yt_dlp'} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
