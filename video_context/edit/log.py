"""An edit as a log of steps. Its timeline is whatever replaying the log gives."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from video_context.core import paging, text
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.records import Record
from video_context.edit import ops
from video_context.edit import results as edit_results
from video_context.edit.timeline import Source, Timeline
from video_context.store import edits
from video_context.store.notebook import Notebook


class Step(Record):
    kind: Literal["apply", "undo", "redo"] = "apply"
    batch: list[ops.Op] = []  # with every note and hit resolved to its span
    sources: list[Source] = []
    request: str = ""  # a digest of what was asked, by which a retry is told from a reused key


@dataclass
class Edit:
    id: str
    name: str
    steps: list[Step]
    keys: list[str | None]

    @property
    def revision(self) -> int:
        return len(self.steps)

    @cached_property
    def stacks(self) -> tuple[list[int], list[int]]:
        """The revisions that are in force, and those that can be redone."""
        done: list[int] = []
        undone: list[int] = []
        for revision, step in enumerate(self.steps, 1):
            if step.kind == "apply":
                done.append(revision)
                undone.clear()
            else:
                source, target = (done, undone) if step.kind == "undo" else (undone, done)
                if not source:
                    raise VideoContextError("INVALID_ARGUMENT", f"There is nothing to {step.kind}.")
                target.append(source.pop())
        return done, undone

    @cached_property
    def timeline(self) -> Timeline:
        # What an undone step knows of a source counts only where no step in force describes it.
        in_force = [self.steps[revision - 1] for revision in self.stacks[0]]
        sources = {source.video_id: source for step in [*self.steps, *in_force] for source in step.sources}
        timeline = Timeline(sources=sources)
        for revision in self.stacks[0]:
            timeline.apply(self.steps[revision - 1].batch, revision)
        return timeline

    @property
    def digest(self) -> str:
        measured = {"sources": {"__all__": {"exact_end"}}}  # It follows from the content, whose hash is included.
        log = "\n".join(step.model_dump_json(exclude=measured) for step in self.steps)
        return hashlib.sha256(log.encode()).hexdigest()

    def described(self, offset: int = 0) -> Paged[edit_results.Edit]:
        return Paged(max(0, len(self.timeline.clips) - offset), lambda count: self._described(offset, count))

    def _described(self, offset: int, count: int) -> edit_results.Edit:
        timeline, form = self.timeline, self.timeline.format
        shown = [timeline.described(clip) for clip in timeline.clips[offset : offset + count]]
        return edit_results.Edit(
            edit_id=self.id,
            name=self.name,
            revision=self.revision,
            duration_seconds=timeline.seconds(timeline.length),
            width=form.width or None if form else None,
            height=form.height or None if form else None,
            fps=str(form.rate) if form else None,
            clip_count=len(timeline.clips),
            caption_count=len(timeline.captions()),
            can_undo=bool(self.stacks[0]),
            can_redo=bool(self.stacks[1]),
            clips=shown,
            next_offset=paging.next_offset(offset, len(shown), len(timeline.clips)),
        )

    def after(self, step: Step, key: str | None = None) -> "Edit":
        """Raises if the step is invalid."""
        later = Edit(self.id, self.name, [*self.steps, step], [*self.keys, key])
        later.timeline  # noqa: B018
        return later

    def has_done(self, key: str | None, request: str) -> bool:
        if key is None or key not in self.keys:
            return False
        if self.steps[self.keys.index(key)].request != request:
            raise VideoContextError(
                "REVISION_CONFLICT", "That idempotency_key was used for another request.", "Choose a new one."
            )
        return True

    def expect(self, revision: int | None) -> None:
        if revision not in (None, self.revision):
            detail = f"The edit is at revision {self.revision}, not {revision}. Read it with get_edit, then try again."
            raise VideoContextError("REVISION_CONFLICT", detail)


def fingerprint(*request: object) -> str:
    return hashlib.sha256(ascii(request).encode()).hexdigest()[:16]


def load(notebook: Notebook, edit_id: str, revision: int | None = None) -> Edit:
    known = edits.names(notebook)
    found = edit_id if edit_id in known else next((each for each, name in known.items() if name == edit_id), None)
    if not found:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"There is no edit {text.clean(edit_id)[:60]!r}. get_edit with no id lists them."
        )
    rows = edits.steps(notebook, found)[:revision]
    return Edit(found, known[found], [Step.model_validate_json(body) for _, body in rows], [key for key, _ in rows])


def create(notebook: Notebook, edit: Edit) -> Edit:
    """An edit that exists under that id is returned as it is."""
    with notebook.writing():
        if edit.id in edits.names(notebook):
            return load(notebook, edit.id)
        edits.add(notebook, edit.id, edit.name)
        for revision, step in enumerate(edit.steps, 1):
            edits.add_step(notebook, edit.id, revision, None, step.model_dump_json(exclude_defaults=True))
    return edit


def under_free_name(notebook: Notebook, edit: Edit) -> Edit:
    """The edit with an id made from its steps, and a name that no other edit has, such as "teaser (2)"."""
    known = edits.names(notebook)
    taken = set(known.values())
    digest = edit.digest
    number = 1
    while True:
        name = edit.name if number == 1 else f"{edit.name} ({number})"
        edit_id = f"edit-{fingerprint(name, digest)[:12]}"
        if name not in taken or (edit_id in known and load(notebook, edit_id).digest == digest):
            return Edit(edit_id, name, edit.steps, edit.keys)
        number += 1


def append(notebook: Notebook, edit: Edit, step: Step, key: str | None, expected: int | None) -> Edit:
    with notebook.writing():
        if len(edits.steps(notebook, edit.id)) != edit.revision:
            edit = load(notebook, edit.id)
        if edit.has_done(key, step.request):
            return edit
        edit.expect(expected)
        edit = edit.after(step, key)
        edits.add_step(notebook, edit.id, edit.revision, key, step.model_dump_json(exclude_defaults=True))
    return edit
