"""The operations that read and export transcripts."""

from typing import Annotated, Literal

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.export.format_table import TranscriptFormat
from video_context.export.results import ExportedFiles, TranscriptPage
from video_context.ingest.context import Context
from video_context.sources import local, naming


@operation("search", read_only=True)
def get_transcript(
    context: Context,
    video_id: a.VideoName,
    start: a.Start = None,
    end: a.End = None,
    delivery: Annotated[
        Literal["inline", "file"], Field(description="file writes the whole range to a file and returns its path.")
    ] = "inline",
    format: Annotated[TranscriptFormat, Field(description="docx always comes as a file.")] = "txt",
    slides: a.Slides = False,
) -> Paged[TranscriptPage]:
    """Read what is said, with timestamps. If truncated, call again with start set to resume_at_seconds."""
    from video_context.export import transcripts

    video = context.use_video(video_id)
    span = clock.parse_range(start, end)
    return transcripts.read(context.db, video, span, format, slides, as_file=delivery == "file")


@operation()
def render_transcript(
    context: Context,
    video_id: a.VideoName,
    format: TranscriptFormat = "txt",
    start: a.Start = None,
    end: a.End = None,
    slides: bool = False,
) -> bytes:
    """Return the complete transcript as the bytes of a file in that format."""
    from video_context.export import transcripts

    span = clock.parse_range(start, end)
    return transcripts.as_bytes(context.db, context.use_video(video_id), span, format, slides)


@operation()
def export_transcript(
    context: Context,
    video_id: a.VideoName,
    output: a.PathName,
    format: TranscriptFormat | None = None,
    start: a.Start = None,
    end: a.End = None,
    slides: bool = False,
    overwrite: bool = False,
) -> ExportedFiles:
    """Write the complete transcript to a file, by default in the format of its extension."""
    from video_context.export import transcripts

    video = context.use_video(video_id)
    span = clock.parse_range(start, end)
    return transcripts.to_file(context.db, video, span, format, slides, local.as_path(str(output)), overwrite)


@operation()
def export_library(
    context: Context,
    folder: a.PathName,
    format: TranscriptFormat = "txt",
    collection: a.CollectionFilter = None,
    slides: bool = False,
    overwrite: bool = False,
) -> ExportedFiles:
    """Write every transcript to a folder, with index.csv."""
    from video_context.export import transcripts

    return transcripts.to_folder(context.db, collection, format, slides, local.as_path(str(folder)), overwrite)


@operation(preparation="open")
def export_name(context: Context, video_id: a.VideoName, format: TranscriptFormat) -> str:
    """Return a file name for a video's transcript, made from its title and id."""
    from video_context.export import transcripts

    return transcripts.file_name(naming.require(context.db, video_id), format)
