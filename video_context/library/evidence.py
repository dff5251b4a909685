"""Facts, filmstrips, notes and corrections."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from video_context.core import arguments as a
from video_context.core import clock, results, text
from video_context.core.errors import VideoContextError
from video_context.core.operations import operation
from video_context.core.records import Verdict
from video_context.ingest import measuring
from video_context.library.base import Base
from video_context.sources import local, naming
from video_context.store import annotations, content, notebook_entries, passages, videos
from video_context.store.annotations import Subject
from video_context.store.notebook_entries import Correction


class Evidence(Base):
    @operation(read_only=True, online=True)
    def get_facts(
        self,
        video_id: a.VideoName,
        kind: Annotated[a.FactKind, Field(description="highlight gives candidate moments, each with its reason.")],
        start: a.Start = None,
        end: a.End = None,
        offset: a.Offset = 0,
        wait_seconds: a.Wait = 45,
    ) -> results.Facts:
        """Measured facts with their times: scenes, silences, loudness, words or highlights. The first call for a
        kind may have to measure them."""
        from video_context.videos import facts

        video, span = self._use(video_id), clock.parse_range(start, end)
        measuring.ensure(self._db, self.settings, [video], facts.NEEDS[kind], wait_seconds)
        return facts.page(self._db, video, kind, span, offset)

    @operation(read_only=True)
    def get_filmstrip(self, video_id: a.VideoName, start: a.Start = None, end: a.End = None) -> results.Filmstrip:
        """One contact sheet of the distinct pictures in a range, each labelled with its time. Survey a whole video,
        then narrow the range."""
        from video_context.videos import filmstrip

        return filmstrip.make(self._db, self.settings, self._use(video_id), clock.parse_range(start, end))

    @operation()
    def add_note(
        self,
        video_id: a.VideoName,
        start: a.Time,
        end: a.Time,
        text: Annotated[str, Field(max_length=4000, description="A claim, or a description of what is seen.")],
        status: Annotated[Verdict, Field(description="verified needs a quote or a frame.")] = "hypothesis",
        quote: Annotated[str | None, Field(max_length=2000, description="Words said or shown in the span.")] = None,
        frames: Annotated[
            Sequence[a.Timestamp], Field(max_length=8, description="Times of frames to save as evidence.")
        ] = (),
        tags: Annotated[Sequence[a.Tag], Field(max_length=20, description="People, places and things.")] = (),
        supersedes: Annotated[str | None, Field(description="The id of the note that this one revises.")] = None,
    ) -> results.AddedNote:
        """Record a finding about a span, for good. A quote that is not really there is refused. Notes are searched
        with everything else, so describing silent footage makes it findable."""
        from video_context.notes import ledger
        from video_context.videos import frame_text

        video, span = self._use(video_id), (clock.parse(start), clock.parse(end))
        look = partial(frame_text.look, self._db, self.settings, video, box=None, with_image=True)
        moments = sorted(set(map(clock.parse, frames)))
        return ledger.add_note(
            self._db, self._notebook, video, span, text, status, quote, moments, list(tags), supersedes, look
        )

    @operation(read_only=True)
    def list_notes(
        self,
        video_id: Annotated[a.Name | None, Field(description="Only this video's.")] = None,
        start: a.Start = None,
        end: a.End = None,
        status: Annotated[Verdict | None, Field(description="Only those with this status.")] = None,
        tag: Annotated[str | None, Field(description="Only those with this tag.")] = None,
        history: Annotated[bool, Field(description="Include superseded notes.")] = False,
        offset: a.Offset = 0,
    ) -> results.Notes:
        """List notes with their evidence. A stale one rests on a file or transcript that has changed since."""
        from video_context.notes import ledger
        from video_context.store import annotations

        low, high = clock.parse_range(start, end)
        found = [
            note
            for note in annotations.notes_in_order(self._notebook, self._written_about(video_id), history)
            if note.end >= low and note.start < high and status in (None, note.status)
            if not tag or tag.lstrip("#").casefold() in map(str.casefold, note.tags)
        ]
        shown = results.fitting(
            list(map(ledger.presenter(self._synced(), self._notebook), found[offset : offset + 100]))
        )
        return results.Notes(count=len(found), notes=shown, next_offset=results.following(offset, shown, len(found)))

    @operation()
    def correct_transcript(
        self,
        video_id: a.VideoName,
        find: Annotated[str | None, Field(max_length=500, description="The misheard words.")] = None,
        replace: Annotated[str | None, Field(max_length=500, description="What was really said.")] = None,
        speaker: Annotated[a.Tag | None, Field(description="The name of whoever speaks in the span.")] = None,
        was_speaker: Annotated[a.Tag | None, Field(description="Rename only this speaker.")] = None,
        start: a.Start = None,
        end: a.End = None,
    ) -> results.Corrected:
        """Replace misheard words or name a speaker, in a span or across the video. Search and exports use it at once,
        and the original stays on record."""
        from video_context.notes import ledger

        video, (low, high) = self._use(video_id), clock.parse_range(start, end)
        try:
            correction = Correction(
                start=low,
                end=None if end is None else high,
                find=text.clean(find or "") or None,
                replace=replace and text.clean(replace),
                speaker=text.clean(speaker or "") or None,
                was_speaker=was_speaker and text.clean(was_speaker),
                collections=videos.collections_of(self._db, video.key),
                created_at=time.time(),
            )
        except ValidationError as error:
            raise VideoContextError(
                "INVALID_ARGUMENT", f"That is no correction: {notebook_entries.reason(error)}."
            ) from None
        changed = ledger.correct(self._db, self._notebook, video, correction)
        self._synced()
        return results.Corrected(video_id=video.id, changed=changed)

    def list_corrections(self, video_id: str) -> results.Corrections:
        """A video's corrections, the original beside each segment that they changed, and its collections' glossary."""
        from video_context.ingest import corrector

        db, video = self._db, self._use(video_id)
        now = {segment.start: segment for segment in content.segments(db, video.key)}
        pairs = [(old, now.get(old.start, old._replace(text=""))) for old in content.originals(db, video.key)]
        return results.Corrections(
            video_id=video.id,
            corrections=[
                results.CorrectionEntry(
                    start_seconds=c.start, end_seconds=c.end, find=c.find, replace=c.replace, speaker=c.speaker
                )
                for c in annotations.corrections(self._notebook, video.id)
            ],
            changes=[
                results.Change(start_seconds=old.start, end_seconds=old.end, original=old.spoken, corrected=new.spoken)
                for old, new in pairs
                if old.spoken != new.spoken
            ],
            glossary=corrector.glossary(
                annotations.corrections(self._notebook, None), videos.collections_of(db, video.key)
            ),
        )

    def cited_frame(self, sha256: str) -> bytes:
        """The JPEG that a note cites."""
        if not (sha256.isalnum() and local.exists(path := annotations.frame_path(self._notebook, sha256))):
            raise VideoContextError("FILE_NOT_FOUND", "No note cites that frame.")
        return path.read_bytes()

    def export_notes(self, output: str | Path, video_id: str | None = None, overwrite: bool = False) -> results.Export:
        """To a `.jsonl` file with their history and the corrections, a `.csv` file, or a folder that Obsidian opens."""
        from video_context.export import files
        from video_context.notes import exchange, vault

        path, subjects = local.as_path(output), self._written_about(video_id)
        suffix, written = path.suffix.lower(), [path]
        if suffix == ".jsonl":
            files.check_free(written, overwrite)
            files.save(path, exchange.as_json_lines(self._notebook, subjects))
        elif suffix == ".csv":
            files.check_free(written, overwrite)
            files.save(path, exchange.as_csv(self._synced(), self._notebook, subjects))
        elif suffix[1:2].isalpha() and len(suffix) <= 5 and not path.is_dir():
            raise VideoContextError(
                "INVALID_ARGUMENT", f"Notes are not exported as {suffix}.", "Give a .jsonl or .csv file, or a folder."
            )
        else:
            written = vault.as_vault(self._synced(), self._notebook, subjects, path, overwrite)
        return results.Export(files=list(map(text.readable, written)), skipped=[])

    def import_notes(self, path: str | Path) -> results.Count:
        """Add what a `.jsonl` export holds and this notebook lacks."""
        from video_context.notes import exchange

        count = exchange.read_json_lines(self._synced(), self._notebook, local.as_path(path))
        return results.Count(what="imported", count=count)

    def purge_notes(self, video_id: str) -> results.Count:
        """Remove a video's notes, their frames and its corrections, for good."""
        from video_context.notes import ledger

        subjects, video = self._written_about(video_id), naming.find(self._db, video_id, strict=False)
        exact = [subject for subject in subjects if subject.video_id == (video.id if video else video_id)]
        count = ledger.purge(self._notebook, exact if video or exact else subjects)
        db = self._synced()
        passages.compact(db)
        db.erase_deleted()
        return results.Count(what="purged", count=count)

    def _written_about(self, name: str | None) -> list[Subject]:
        from video_context.notes import ledger
        from video_context.store import annotations

        return annotations.subjects(self._notebook) if name is None else ledger.about(self._db, self._notebook, name)
