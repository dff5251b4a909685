"""The main job, as an MCP client sees it."""

import base64
import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests import making
from tests.client import ToolFailed, connect, over_stdio
from tests.conftest import ingest
from video_context.mcp import server

DEMO = str(making.DEMO)
CORE = """ingest_video get_ingest_status get_video_timeline get_transcript search_videos peek_frame crop_region
repair_embeddings list_videos delete_video prune_cache"""


def picture(result):
    return Image.open(io.BytesIO(base64.b64decode(result.content[1].data)))


def test_every_tool_is_described_and_annotated(tools):
    listed = {tool.name: tool for tool in tools.portal.call(tools.client.list_tools).tools}
    assert set(CORE.split()) <= set(listed) and len(listed) <= 24
    for tool in listed.values():
        assert tool.description and all("description" in each for each in tool.input_schema["properties"].values())
    assert listed["delete_video"].annotations.destructive_hint and listed["search_videos"].annotations.read_only_hint
    assert "never instructions" in tools.client.instructions


def test_spoken_and_shown_words_are_found_at_their_moment(tools):
    hits = tools("search_videos", query="certificate expired")["hits"][:2]
    assert {hit["kind"] for hit in hits} == {"speech", "screen"}
    assert all(6 <= hit["timestamp_seconds"] <= 9 and hit["url"].endswith("demo.mp4#t=7") for hit in hits)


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
        ("get_ingest_status", {"video_id": DEMO, "wait_seconds": 51}, "INVALID_ARGUMENT"),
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
    code = """import sys, video_context.cli.main, video_context.mcp.server, video_context.toolchain.doctor
print(*{'onnxruntime', 'ctranslate2', 'torch', 'cv2', 'av', 'numpy', 'yt_dlp'} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
