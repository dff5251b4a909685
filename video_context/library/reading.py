"""Searching, reading and looking."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock, results
from video_context.core.operations import operation
from video_context.core.records import Box, Kind
from video_context.library.base import Base
from video_context.sources import naming

if TYPE_CHECKING:
    from video_context.search.answer import Searcher
    from video_context.search.catalog import Scope

_EVERY = 1 << 60


class Reading(Base):
    @operation(read_only=True)
    def search_videos(
        self,
        query: Annotated[str, Field(description='A question, keywords or an "exact phrase".')],
        video_id: Annotated[a.Name | list[a.Name] | None, Field(description="Only this video, or these.")] = None,
        limit: Annotated[int, Field(ge=1, le=100, description="The most hits to return.")] = 8,
        collection: a.CollectionFilter = None,
        kind: Annotated[Kind | None, Field(description="Only what is said, shown or noted.")] = None,
        start: a.Start = None,
        end: a.End = None,
        mode: Annotated[
            Literal["hybrid", "exact"], Field(description="exact lists every occurrence in order, with counts.")
        ] = "hybrid",
        offset: a.Offset = 0,
    ) -> results.Search:
        """Find the moments at which something is said or shown, by words and by meaning. If weak is true, nothing
        matches well."""
        scope = self._scope(video_id, collection, kind, start, end)
        return self._searcher.search(query, scope, mode, offset, limit)

    @operation(read_only=True)
    def get_video_timeline(self, video_id: a.VideoName) -> results.Timeline:
        """An overview of one video: its details, its chapters or else an outline, what notes say of it, and the
        stretches that no text covers."""
        from video_context.videos import overview

        return overview.build_overview(self._db, self._notebook, self._use(video_id))

    @operation(read_only=True)
    def get_transcript(
        self,
        video_id: a.VideoName,
        start: a.Start = None,
        end: a.End = None,
        delivery: Annotated[
            Literal["inline", "file"], Field(description="file writes the whole range and returns its path.")
        ] = "inline",
        format: Annotated[a.TranscriptFormat, Field(description="docx always comes as a file.")] = "txt",
        slides: a.Slides = False,
    ) -> results.TranscriptPage:
        """Read what is said, with timestamps. If truncated, call again with start set to resume_at_seconds."""
        from video_context.export import transcripts

        video, span = self._use(video_id), clock.parse_range(start, end)
        if delivery == "file" or format == "docx" or slides:
            return transcripts.cached_file(self._db, video, span, format, slides)
        return transcripts.page(self._db, video, span, format)

    @operation(read_only=True)
    def peek_frame(self, video_id: a.VideoName, timestamp: a.Time, return_image: a.ReturnImage = True) -> results.Frame:
        """See the frame at a moment, with its lines of text and their boxes."""
        return self._look(video_id, timestamp, None, return_image)

    @operation(read_only=True)
    def crop_region(
        self,
        video_id: a.VideoName,
        timestamp: a.Time,
        bbox: Annotated[
            Sequence[float],
            Field(min_length=4, max_length=4, description="[x0, y0, x1, y1], from 0 to 1, origin top left."),
        ],
        return_image: a.ReturnImage = True,
    ) -> results.Frame:
        """Zoom in on part of a frame at full resolution, and read its text again. Boxes are in the frame's terms."""
        return self._look(video_id, timestamp, (bbox[0], bbox[1], bbox[2], bbox[3]), return_image)

    def mentions(
        self,
        query: str,
        video_id: str | list[str] | None = None,
        collection: str | None = None,
        kind: Kind | None = None,
        start: a.Start = None,
        end: a.End = None,
    ) -> results.Search:
        """Every exact occurrence at once, with no paging."""
        scope = self._scope(video_id, collection, kind, start, end)
        return self._searcher.search(query, scope, "exact", 0, _EVERY, paged=False)

    def script(self, video_id: str) -> results.Script:
        """What a player needs: every word and slide with its time."""
        from video_context.videos import player_script

        return player_script.build_script(self._db, self._use(video_id))

    def thumbnail(self, video_id: str, timestamp: a.Start = None, side: int = 400) -> bytes | None:
        """A small JPEG, or None where there is no picture."""
        from video_context.videos import frame_text

        seconds = None if timestamp is None else clock.parse(timestamp)
        return frame_text.thumbnail(self._db, self.settings, naming.require(self._db, video_id), seconds, side)

    def source_file(self, video_id: str) -> Path | None:
        """The local file, while it still holds what was indexed."""
        video = naming.require(self._db, video_id)
        return naming.source_path(video) if naming.source_state(self._db, video) == "intact" else None

    @cached_property
    def _searcher(self) -> "Searcher":
        from video_context.search.answer import Searcher

        return Searcher(self._db, self._notebook, self.settings)

    def _scope(
        self, named: str | list[str] | None, collection: str | None, kind: Kind | None, start: a.Start, end: a.End
    ) -> "Scope":
        from video_context.search import scope

        names = named if named is None or isinstance(named, list) else [named]
        for name in names or []:
            self._restore(name)
        return scope.resolve_scope(
            self._synced(), self._notebook, names, collection, kind, clock.parse_range(start, end)
        )

    def _look(self, name: str, timestamp: float | str, box: Box | None, with_image: bool) -> results.Frame:
        from video_context.videos import frame_text

        return frame_text.look(self._db, self.settings, self._use(name), clock.parse(timestamp), box, with_image)
