"""Edits and their steps, as the notebook holds them."""

import time

from video_context.store.notebook import Notebook


def add(notebook: Notebook, edit: str, name: str) -> None:
    """Record an edit without steps, unless that id exists."""
    notebook.query("INSERT OR IGNORE INTO edits VALUES (?, ?, ?)", edit, name, time.time())


def names(notebook: Notebook) -> dict[str, str]:
    """Return the edits' names by id, newest first."""
    return dict(notebook.query("SELECT id, name FROM edits ORDER BY created_at DESC")) if notebook.exists() else {}


def steps(notebook: Notebook, edit: str) -> list[tuple[str | None, str]]:
    """Return the idempotency key and the JSON of each of an edit's steps, in order."""
    return notebook.query("SELECT key, body FROM edit_steps WHERE edit = ? ORDER BY revision", edit)


def add_step(notebook: Notebook, edit: str, revision: int, key: str | None, body: str) -> None:
    """Record one step of an edit."""
    notebook.query("INSERT INTO edit_steps VALUES (?, ?, ?, ?)", edit, revision, key, body)
