"""What the editing operations return."""

from typing import Literal

from video_context.core.results import Failure, ImageResult, Result, TimeRange


class ClipEntry(TimeRange):
    """One clip, with its place in the edit and in its source."""

    clip_id: str
    video_id: str
    source_start_seconds: float
    source_end_seconds: float
    reason: str | None = None
    note_id: str | None = None
    gain_db: float = 0
    fade_in: float = 0
    fade_out: float = 0


class EditState(Result):
    """An edit at one revision: its format, its length and its clips."""

    edit_id: str
    name: str
    revision: int
    duration_seconds: float
    width: int | None
    height: int | None
    fps: str | None  # exact, as 30000/1001
    clip_count: int
    caption_count: int
    can_undo: bool
    can_redo: bool
    clips: list[ClipEntry]
    next_offset: int | None = None


class EditList(Result):
    """The edits in the notebook, newest first."""

    edits: dict[str, str]  # names by id
    next_offset: int | None = None


class PlannedCut(TimeRange):
    """One span that a recipe removes, adds or captions, in the edit's time."""

    reason: str
    words: str
    video_id: str | None = None
    source_start_seconds: float | None = None


class CutPlan(Result):
    """What a recipe would do to an edit, or has done if `applied` is true."""

    edit_id: str
    revision: int
    applied: bool
    cut_count: int
    seconds_saved: float
    duration_seconds: float  # with the plan carried out
    cuts: list[PlannedCut]
    warnings: list[str] = []
    next_offset: int | None = None


ProblemKind = Literal["level_jump", "click", "black", "frozen", "drift", "cut_off", "clipping", "frame_size", "missing"]


class JoinProblem(Result):
    """One fault that the check of a render found."""

    at_seconds: float
    kind: ProblemKind
    detail: str


class RenderCheck(Result):
    """The verdict of the check that follows every render."""

    passed: bool
    join_count: int
    problem_count: int
    problems: list[JoinProblem]


class Render(ImageResult):
    """The state of a render job, with its files and its check once it is done."""

    render_id: str
    edit_id: str
    stage: str
    progress_pct: int
    running: bool
    output: str
    error: Failure | None
    duration_seconds: float | None = None
    check: RenderCheck | None = None
    contact_sheet: str | None = None
    captions: str | None = None
    receipt: str | None = None


class EditExport(Result):
    """The file that an edit was exported to, and what of the edit its format could not hold."""

    file_path: str
    not_carried: list[str]
    note: str | None = None
