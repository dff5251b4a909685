"""The operations that read and export transcripts."""

from typing import Annotated, Literal

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock, text
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.export.results import ExportedFiles, TranscriptPage
from video_context.ingest.context import Context
from video_context.sources import local, naming
from video_context.store import (
    videos,
)


@operation("search", read_only=True)
def get_transcript(
    context: Context,
    video_id: a.VideoName,
    start: a.Start = None,
    end: a.End = None,
    delivery: Annotated[
        Literal["inline", "file"], Field(description="file writes the whole range and returns its path.")
    ] = "inline",
    format: Annotated[a.TranscriptFormat, Field(description="docx always comes as a file.")] = "txt",
    slides: a.Slides = False,
) -> Paged[TranscriptPage]:
    """Read what is said, with timestamps. If truncated, call again with start set to resume_at_seconds."""
    from video_context.export import transcripts

    video, span = context.use_video(video_id), clock.parse_range(start, end)
    if delivery == "file" or format == "docx" or slides:
        written = transcripts.cached_file(context.db, video, span, format, slides)
        return Paged(0, lambda _: written)
    return transcripts.inline(context.db, video, span, format)


@operation()
def render_transcript(
    context: Context,
    video_id: a.VideoName,
    format: a.TranscriptFormat = "txt",
    start: a.Start = None,
    end: a.End = None,
    slides: bool = False,
) -> bytes:
    """The complete transcript, as the bytes of a file in that format."""
    from video_context.export import transcripts

    form, span = transcripts.format_for(None, format), clock.parse_range(start, end)
    return transcripts.render(transcripts.load(context.db, context.use_video(video_id), span, form, slides), form)


@operation()
def export_transcript(
    context: Context,
    video_id: a.VideoName,
    output: a.PathName,
    format: a.TranscriptFormat | None = None,
    start: a.Start = None,
    end: a.End = None,
    slides: bool = False,
    overwrite: bool = False,
) -> ExportedFiles:
    """Write the complete transcript to a file, by default in the format of its extension."""
    from video_context.export import transcripts

    path, video = local.as_path(str(output)), context.use_video(video_id)
    if path.is_dir():
        path /= transcripts.file_name(video, format or "txt")
    form, span = transcripts.format_for(path, format), clock.parse_range(start, end)
    transcripts.to_file(context.db, video, span, form, slides, path, overwrite)
    return ExportedFiles(files=[text.readable(path)], skipped=[])


@operation()
def export_library(
    context: Context,
    folder: a.PathName,
    format: a.TranscriptFormat = "txt",
    collection: a.CollectionFilter = None,
    slides: bool = False,
    overwrite: bool = False,
) -> ExportedFiles:
    """Write every transcript to a folder, with index.csv."""
    from video_context.export import transcripts

    naming.videos_in(context.db, None, collection)
    chosen, form = videos.page(context.db, collection)[::-1], transcripts.format_for(None, format)
    return transcripts.to_folder(context.db, chosen, form, slides, local.as_path(str(folder)), overwrite)


@operation(preparation="open")
def export_name(context: Context, video_id: a.VideoName, format: a.TranscriptFormat) -> str:
    from video_context.export import transcripts

    return transcripts.file_name(naming.require(context.db, video_id), format)
