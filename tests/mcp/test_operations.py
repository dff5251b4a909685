"""What every operation has in common, whichever interface reaches it."""

import inspect
import json
import pickle

import pytest

from testkit import making, screens
from testkit.client import PROGRAM, ToolFailed, connect, over_stdio
from tests.conftest import refused, run
from tests.in_process import ingest_here
from video_context import Library, VideoContextError
from video_context.core.operations import OPERATIONS
from video_context.mcp import server


def test_every_public_method_is_an_operation_and_refuses_what_it_does_not_take(library):
    methods = {name for name, _ in inspect.getmembers(Library, inspect.isfunction) if not name.startswith("_")}
    assert methods - {"open", "close"} == set(OPERATIONS)
    for name in OPERATIONS:
        with refused("INVALID_ARGUMENT", "colour: unknown argument"):
            getattr(library, name)(colour="red")


def test_methods_that_are_no_tools_are_validated_too(library, tmp_path):
    with refused("INVALID_ARGUMENT", "format"):
        library.export_library(tmp_path, format="pdf")
    with refused("INVALID_ARGUMENT", "recipe"):
        library.quick_edit("a", recipe="shorter")
    with pytest.raises(TypeError):
        library.pin_video("a", True, "too many")


def test_a_server_shows_and_runs_only_the_groups_that_it_is_asked_for(library):
    with over_stdio((*PROGRAM, "serve", "--tools", "notes, search")) as call:
        listed = {tool.name for tool in call.portal.call(call.client.list_tools).tools}
        assert {"search_videos", "add_note"} <= listed and not {"ingest_video", "create_edit", "doctor"} & listed
        assert "create_edit" not in call.client.instructions
        for name in ("delete_video", "purge_notes"):
            with pytest.raises(ToolFailed, match="There is no tool"):
                call(name, video_id="a")
        with pytest.raises(ToolFailed, match="group edit, which this server's --tools leaves out"):
            call("create_edit", name="a")
    assert "'ingest', 'search'" in run(library, "serve", "--tools", "cutting").stderr


def test_an_error_carries_its_hint_and_whether_to_retry_as_data(tools, demo):
    result = tools.raw("get_video_timeline", video_id="nothing")
    error = result.structured_content["error"]
    assert result.is_error and result.content[0].text == f"NOT_INGESTED: {error['detail']}"
    assert (error["hint"], error["retryable"]) == ("Ingest it, or find its id with list_videos.", False)
    copy = pickle.loads(pickle.dumps(VideoContextError("NETWORK", "It timed out.", "Try later.")))
    assert (copy.detail, copy.hint, copy.retryable) == ("It timed out. Try later.", "Try later.", True)


def test_python_gets_whole_results_and_a_client_gets_the_same_in_pages(library, tmp_path):
    path = making.captioned(
        tmp_path / "long.mkv", [f"Walrus {line}" for line in screens.sentences(1, 1500, 12)], each=4
    )
    video = ingest_here(library, path, embed=False, whisper_fallback=False).video_id
    whole = library.get_transcript(video, format="csv")
    assert (whole.segment_count, whole.truncated) == (1500, False)
    assert len(library.search_videos("walrus", mode="exact", limit=100).hits) == 100
    with connect(server.create(lambda: library)) as call:
        rows, start, pages = [], 0, 0
        while start is not None:
            page = call("get_transcript", video_id=video, format="csv", start=start)
            assert len(json.dumps(page, separators=(",", ":"))) <= 32_000
            rows += page["text"].splitlines()[1:]
            start, pages = page["resume_at_seconds"], pages + 1
    assert rows == whole.text.splitlines()[1:] and 3 < pages < 10
