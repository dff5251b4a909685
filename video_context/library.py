"""The public API, which binds each feature's operations to one open library."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, Self, overload

from video_context.core import paging, settings
from video_context.core.errors import failing_as
from video_context.core.operations import OPERATIONS, Operation
from video_context.core.paging import Paged
from video_context.core.results import Result
from video_context.edit import operations as edit
from video_context.export import operations as export
from video_context.ingest import installation
from video_context.ingest import operations as ingest
from video_context.ingest.context import Context
from video_context.notes import operations as notes
from video_context.search import operations as search
from video_context.videos import operations as videos


def call(library: Library, operation: Operation, arguments: dict[str, Any], paged: bool = False) -> Any:
    """Validate the arguments and run the operation. Every interface goes through here.

    A long result comes whole, or, if `paged`, cut to the size of one MCP reply.
    """
    checked = operation.validate(arguments)
    with failing_as("CACHE_WRITE_FAILED", OSError):
        if operation.preparation != "none":
            library.context.open()
        if operation.preparation == "sync":
            library.context.sync()
        result = operation.function(library.context, **checked)
        if not isinstance(result, Paged):
            return result
        return paging.fit(result, operation.reply_bytes) if paged else result.whole()


@overload
def _method[**Arguments, WholeResult: Result](
    function: Callable[Concatenate[Context, Arguments], Paged[WholeResult]],
) -> Callable[Concatenate[Library, Arguments], WholeResult]: ...


@overload
def _method[**Arguments, Returned](
    function: Callable[Concatenate[Context, Arguments], Returned],
) -> Callable[Concatenate[Library, Arguments], Returned]: ...


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operation into a method with the same arguments and docstring."""
    operation = OPERATIONS[function.__name__]

    @wraps(function)
    def method(library: Library, *values: Any, **named: Any) -> Any:
        # This raises Python's own TypeError for too many arguments. Unknown names are left for validation to explain.
        known = {name: value for name, value in named.items() if name in operation.parameters}
        inspect.signature(function).bind_partial(library.context, *values, **known)
        return call(library, operation, dict(zip(operation.parameters, values, strict=False)) | named)

    return method


class Library:
    """The videos indexed under one cache folder. Keyword arguments override settings, as `cache_dir=...` does."""

    def __init__(self, **overrides: Any) -> None:
        self.settings = settings.load(**overrides)
        self.context = Context(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> None:
        """Do now what the first call would do: upgrade an older index, and resume the jobs that are queued."""
        self.context.open()

    def close(self) -> None:
        """Close the databases. Jobs go on in their workers."""
        self.context.close()

    ingest_video = _method(ingest.ingest_video)
    get_ingest_status = _method(ingest.get_ingest_status)
    repair_embeddings = _method(ingest.repair_embeddings)
    register = _method(ingest.register)
    wait = _method(ingest.wait)
    stop_ingest = _method(ingest.stop_ingest)
    on_cluster = _method(ingest.on_cluster)

    search_videos = _method(search.search_videos)
    mentions = _method(search.mentions)

    get_video_timeline = _method(videos.get_video_timeline)
    peek_frame = _method(videos.peek_frame)
    crop_region = _method(videos.crop_region)
    get_filmstrip = _method(videos.get_filmstrip)
    get_facts = _method(videos.get_facts)
    list_videos = _method(videos.list_videos)
    delete_video = _method(videos.delete_video)
    prune_cache = _method(videos.prune_cache)
    pin_video = _method(videos.pin_video)
    script = _method(videos.script)
    thumbnail = _method(videos.thumbnail)
    source_file = _method(videos.source_file)

    get_transcript = _method(export.get_transcript)
    render_transcript = _method(export.render_transcript)
    export_transcript = _method(export.export_transcript)
    export_library = _method(export.export_library)
    export_name = _method(export.export_name)

    add_note = _method(notes.add_note)
    list_notes = _method(notes.list_notes)
    correct_transcript = _method(notes.correct_transcript)
    list_corrections = _method(notes.list_corrections)
    cited_frame = _method(notes.cited_frame)
    export_notes = _method(notes.export_notes)
    import_notes = _method(notes.import_notes)
    purge_notes = _method(notes.purge_notes)

    create_edit = _method(edit.create_edit)
    get_edit = _method(edit.get_edit)
    apply_edit_ops = _method(edit.apply_edit_ops)
    undo_edit = _method(edit.undo_edit)
    plan_cuts = _method(edit.plan_cuts)
    render_edit = _method(edit.render_edit)
    get_render_status = _method(edit.get_render_status)
    export_edit = _method(edit.export_edit)
    quick_edit = _method(edit.quick_edit)

    doctor = _method(installation.doctor)
    setup = _method(installation.setup)
    model_files = _method(installation.model_files)
