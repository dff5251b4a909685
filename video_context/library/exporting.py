"""Whole transcripts as files."""

from pathlib import Path

from video_context.core import arguments as a
from video_context.core import clock, results, text
from video_context.library.base import Base
from video_context.sources import local, naming
from video_context.store import videos


class Exporting(Base):
    def render_transcript(
        self,
        video_id: str,
        format: a.TranscriptFormat = "txt",
        start: a.Start = None,
        end: a.End = None,
        slides: bool = False,
    ) -> bytes:
        """The complete transcript, as the bytes of a file in that format."""
        from video_context.export import transcripts

        form, span = transcripts.format_for(None, format), clock.parse_range(start, end)
        return transcripts.render(transcripts.load(self._db, self._use(video_id), span, form, slides), form)

    def export_transcript(
        self,
        video_id: str,
        output: str | Path,
        format: a.TranscriptFormat | None = None,
        start: a.Start = None,
        end: a.End = None,
        slides: bool = False,
        overwrite: bool = False,
    ) -> results.Export:
        """Write the complete transcript to a file, by default in the format of its extension."""
        from video_context.export import transcripts

        path, video = local.as_path(str(output)), self._use(video_id)
        if path.is_dir():
            path /= transcripts.file_name(video, format or "txt")
        form, span = transcripts.format_for(path, format), clock.parse_range(start, end)
        transcripts.to_file(self._db, video, span, form, slides, path, overwrite)
        return results.Export(files=[text.readable(path)], skipped=[])

    def export_library(
        self,
        folder: str | Path,
        format: a.TranscriptFormat = "txt",
        collection: str | None = None,
        slides: bool = False,
        overwrite: bool = False,
    ) -> results.Export:
        """Write every transcript to a folder, with index.csv."""
        from video_context.export import transcripts

        naming.videos_in(self._synced(), None, collection)
        chosen, form = videos.page(self._db, collection)[::-1], transcripts.format_for(None, format)
        return transcripts.to_folder(self._db, chosen, form, slides, local.as_path(str(folder)), overwrite)

    def export_name(self, video_id: str, format: a.TranscriptFormat) -> str:
        from video_context.export import transcripts

        return transcripts.file_name(naming.require(self._db, video_id), format)
