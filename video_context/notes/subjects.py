"""The subjects of notes and corrections: videos as the notebook knows them, which outlast their index."""

from video_context.core import text
from video_context.sources import identity as identities
from video_context.sources import local, naming, urls
from video_context.store import annotations, retained, videos
from video_context.store.annotations import Subject, names_of
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video


def written_about(db: Database, notebook: Notebook, name: str | None) -> list[Subject]:
    """Return the subjects that an id, a path or a URL stands for, indexed or not. None stands for all of them."""
    if name is None:
        return annotations.subjects(notebook)
    path = local.as_path(name)
    bare = local.unquoted(name)
    names = [text.clean(bare), path.as_uri()]
    if path.is_file():
        identity = local.identify(path)
        known = naming.find(db, name, strict=False)
        names.append(known.id if known else identities.known_id(notebook, path, identity) or "")
    elif url := urls.as_url(bare):
        names.append(urls.video_id(url))
    found = list(filter(None, (videos.find(db, each) for each in names)))
    subjects = annotations.named(notebook, names + [each for video in found for each in names_of(video)])
    if not subjects and not found:
        naming.require(db, name)  # which explains what is wrong with the name
    return subjects


def mark_written_about(notebook: Notebook, video: Video) -> int:
    """Record the video as a subject that has changed, inside the caller's transaction. Returns its key."""
    retained.record(notebook, video, [])
    return annotations.revise(
        notebook, video.id, video.about.title, video.source.locator, video.about.link, video.source.stamp
    )


def without_secrets(subject: Subject) -> Subject:
    """Return the subject without any part of its URL that may be secret, or a link that may lead elsewhere."""
    if subject.locator.startswith("file:"):
        return subject._replace(link=urls.linkable(subject.link or ""))
    return subject._replace(
        title=urls.public_title(subject.title, subject.locator),
        locator=urls.public(subject.locator),
        link=urls.public_link(subject.video_id, subject.locator, subject.link),
    )
