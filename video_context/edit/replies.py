"""Describing edits and plans as the results that operations return."""

from video_context.core import paging, text
from video_context.core.paging import Paged
from video_context.edit.draft import DraftPlan
from video_context.edit.edit_log import Edit
from video_context.edit.results import ClipEntry, CutPlan, EditList, EditState
from video_context.edit.timeline import Clip, Timeline


def describe_clip(timeline: Timeline, clip: Clip) -> ClipEntry:
    """Return a clip with its times in seconds."""
    return ClipEntry(
        clip_id=clip.id,
        video_id=clip.video_id,
        start_seconds=timeline.seconds(clip.position),
        end_seconds=timeline.seconds(clip.end),
        source_start_seconds=round(float(clip.start), 6),
        source_end_seconds=round(float(timeline.source_end(clip)), 6),
        reason=clip.reason,
        note_id=clip.note_id,
        gain_db=clip.gain_db,
        fade_in=clip.fade_in,
        fade_out=clip.fade_out,
    )


def describe_edit(edit: Edit, offset: int = 0) -> Paged[EditState]:
    """Return an edit's state, with its clips from that offset."""
    timeline = edit.timeline
    media_format = timeline.format
    width = media_format.width if media_format else 0
    height = media_format.height if media_format else 0
    caption_count = len(timeline.captions())

    def first(count: int) -> EditState:
        shown = [describe_clip(timeline, clip) for clip in timeline.clips[offset : offset + count]]
        return EditState(
            edit_id=edit.id,
            name=edit.name,
            revision=edit.revision,
            duration_seconds=timeline.seconds(timeline.length),
            width=width or None,
            height=height or None,
            fps=str(media_format.rate) if media_format else None,
            clip_count=len(timeline.clips),
            caption_count=caption_count,
            can_undo=bool(edit.history.in_force),
            can_redo=bool(edit.history.undone),
            clips=shown,
            next_offset=paging.next_offset(offset, len(shown), len(timeline.clips)),
        )

    return Paged(max(0, len(timeline.clips) - offset), first)


def list_edits(names: dict[str, str], offset: int) -> Paged[EditList]:
    """Return the edits' names by id, from that offset."""
    entries = list(names.items())

    def first(count: int) -> EditList:
        shown = entries[offset : offset + count]
        return EditList(edits=dict(shown), next_offset=paging.next_offset(offset, len(shown), len(entries)))

    return Paged(max(0, len(entries) - offset), first)


def describe_plan(
    edit: Edit, plan: DraftPlan, before: Timeline, after: Timeline, applied: bool, offset: int = 0
) -> Paged[CutPlan]:
    """Return a plan with its cuts from that offset. `before` and `after` are the timeline without it and with it."""
    seconds_before = before.seconds(before.length)
    seconds_after = after.seconds(after.length)

    def first(count: int) -> CutPlan:
        shown = plan.cuts[offset : offset + count]
        warnings = plan.warnings[:count]
        if count < len(plan.warnings):
            warnings.append(f"And {text.counted(len(plan.warnings) - count, 'more warning')}.")
        return CutPlan(
            edit_id=edit.id,
            revision=edit.revision,
            applied=applied and bool(plan.batch),
            cut_count=len(plan.cuts),
            seconds_saved=round(max(0, seconds_before - seconds_after), 3),
            duration_seconds=round(seconds_after, 3),
            cuts=shown,
            warnings=warnings,
            next_offset=None if applied else paging.next_offset(offset, len(shown), len(plan.cuts)),
        )

    return Paged(max(len(plan.cuts) - offset, len(plan.warnings)), first)
