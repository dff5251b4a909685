"""Which stages have a result for a video, and which version of the stage made it."""

from video_context.store.database import Database


def versions(db: Database, video: int) -> dict[str, int]:
    """Return the version of each of the video's results, by the name of its stage."""
    return dict(db.query("SELECT stage, version FROM stage_results WHERE video = ?", video))


def record(db: Database, video: int, stage: str, version: int) -> None:
    """Note that this version of the stage has stored its result."""
    db.query("INSERT OR REPLACE INTO stage_results VALUES (?, ?, ?)", video, stage, version)


def forget(db: Database, video: int, stage: str) -> None:
    """Note that the stage has to run again. Its data is left to the stage."""
    db.query("DELETE FROM stage_results WHERE video = ? AND stage = ?", video, stage)
