"""An edit as a log of steps. Its timeline is whatever replaying the log gives."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Record
from video_context.edit import timeline_ops
from video_context.edit.timeline import EditSource, Timeline
from video_context.store import edits
from video_context.store.notebook import Notebook


class Step(Record):
    """One revision of an edit, as it is stored: a batch of operations, an undo or a redo."""

    kind: Literal["apply", "undo", "redo"] = "apply"
    batch: list[timeline_ops.Op] = []  # with every note and hit resolved to its span
    sources: list[EditSource] = []
    request: str = ""  # a digest of what was asked, by which a retry is told from a reused key


class UndoHistory(NamedTuple):
    """Two stacks of revision numbers, each with its latest last."""

    in_force: list[int]
    undone: list[int]


@dataclass
class Edit:
    """An edit with its whole history. Changing it gives a new object."""

    id: str
    name: str
    steps: list[Step]
    keys: list[str | None]  # the idempotency key of each step

    @property
    def revision(self) -> int:
        """The number of steps so far, undos and redos included."""
        return len(self.steps)

    @cached_property
    def history(self) -> UndoHistory:
        """The revisions that are in force, and those that can be redone."""
        history = UndoHistory([], [])
        for revision, step in enumerate(self.steps, 1):
            if step.kind == "apply":
                history.in_force.append(revision)
                history.undone.clear()
            elif step.kind == "undo" and history.in_force:
                history.undone.append(history.in_force.pop())
            elif step.kind == "redo" and history.undone:
                history.in_force.append(history.undone.pop())
            else:
                raise VideoContextError("INVALID_ARGUMENT", f"There is nothing to {step.kind}.")
        return history

    @cached_property
    def timeline(self) -> Timeline:
        """The result of replaying the steps that are in force."""
        # What an undone step knows of a source counts only where no step in force describes it.
        in_force = [self.steps[revision - 1] for revision in self.history.in_force]
        sources = {source.video_id: source for step in [*self.steps, *in_force] for source in step.sources}
        timeline = Timeline(sources=sources)
        for revision in self.history.in_force:
            timeline.apply(self.steps[revision - 1].batch, revision)
        return timeline

    @property
    def digest(self) -> str:
        """The SHA-256 of the log, which receipts record and ids derive from."""
        measured = {"sources": {"__all__": {"exact_end"}}}  # It follows from the content, whose hash is included.
        log = "\n".join(step.model_dump_json(exclude=measured) for step in self.steps)
        return hashlib.sha256(log.encode()).hexdigest()

    def after(self, step: Step, key: str | None = None) -> Edit:
        """Return the edit with one more step, without saving it. Raises if the step is invalid."""
        later = Edit(self.id, self.name, [*self.steps, step], [*self.keys, key])
        _ = later.timeline  # Replaying the log is what validates the step.
        return later

    def has_applied(self, key: str | None, request: str) -> bool:
        """Tell whether this request was already applied under this key. Raises if another request used the key."""
        if key is None or key not in self.keys:
            return False
        if self.steps[self.keys.index(key)].request != request:
            raise VideoContextError(
                "REVISION_CONFLICT", "That idempotency_key was used for another request.", "Choose a new one."
            )
        return True

    def check_revision(self, expected: int | None) -> None:
        """Raise REVISION_CONFLICT if a revision is expected and the edit is at another."""
        if expected not in (None, self.revision):
            raise VideoContextError(
                "REVISION_CONFLICT",
                f"The edit is at revision {self.revision}, not {expected}.",
                "Read it with get_edit, then try again.",
            )


def fingerprint(*request: object) -> str:
    """Return a short digest of the values. It is stored, so the same values must always give the same one."""
    return hashlib.sha256(ascii(request).encode()).hexdigest()[:16]


def load(notebook: Notebook, edit_id: str, revision: int | None = None) -> Edit:
    """Return the edit with that id, or else the newest with that name, as it is now or as it was at a revision."""
    names = edits.names(notebook)
    if edit_id not in names:
        with_that_name = [each for each, name in names.items() if name == edit_id]
        if not with_that_name:
            problem = f"There is no edit {text.clean(edit_id)[:60]!r}."
            raise VideoContextError("INVALID_ARGUMENT", problem, "get_edit with no id lists them.")
        edit_id = with_that_name[0]
    rows = edits.steps(notebook, edit_id)[:revision]
    steps = [Step.model_validate_json(body) for _, body in rows]
    return Edit(edit_id, names[edit_id], steps, [key for key, _ in rows])


def create(notebook: Notebook, edit: Edit) -> Edit:
    """Save a new edit and return it. If one exists under that id, return that one instead."""
    with notebook.writing():
        if edit.id in edits.names(notebook):
            return load(notebook, edit.id)
        edits.add(notebook, edit.id, edit.name)
        for revision, step in enumerate(edit.steps, 1):
            edits.add_step(notebook, edit.id, revision, None, step.model_dump_json(exclude_defaults=True))
    return edit


def with_unique_name(notebook: Notebook, edit: Edit) -> Edit:
    """Return the edit with an id made from its steps, and a name that no other edit has, such as "teaser (2)"."""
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
    """Save one more step and return the edit after it. A retry with the same key changes nothing."""
    with notebook.writing():
        if len(edits.steps(notebook, edit.id)) != edit.revision:
            edit = load(notebook, edit.id)
        if edit.has_applied(key, step.request):
            return edit
        edit.check_revision(expected)
        edit = edit.after(step, key)
        edits.add_step(notebook, edit.id, edit.revision, key, step.model_dump_json(exclude_defaults=True))
    return edit
