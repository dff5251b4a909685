"""Which id a file has in the notebook, which outlasts the index and knows each id's whole hash."""

from pathlib import Path

from video_context.core import paths
from video_context.sources.local import Identity
from video_context.store import retained
from video_context.store.notebook import Notebook


def known_id(notebook: Notebook, path: Path, identity: Identity) -> str | None:
    """Return the file's id, or None where its samples are another file's and only its whole hash can tell."""
    claims = retained.claiming(notebook, identity.id)
    stamp = paths.size_and_time(paths.stamp(path))
    for claim in claims:
        source = claim.source
        if identity.sha256:
            same = source.sha256 in (None, identity.sha256)
        elif source.sha256:
            same = source.stamp == paths.stamp(path)
        else:
            same = source.locator == path.as_uri() or paths.size_and_time(source.stamp) == stamp
        if same:
            return claim.video_id
    return None if claims else identity.id


def id_by_hash(notebook: Notebook, content_id: str, sha256: str) -> str | None:
    """Return the id under which the notebook knows the file with this whole hash, if it does."""
    return next(
        (claim.video_id for claim in retained.claiming(notebook, content_id) if claim.source.sha256 == sha256), None
    )
