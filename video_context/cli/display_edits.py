"""Edits, plans and renders as a person reads them."""

import click

from video_context.cli.display import more_from, note, show_text, table
from video_context.core import clock, text
from video_context.edit import results

_SHOWN_PROBLEMS = 20  # The receipt has all of them.


@show_text.register
def _(edit: results.EditState) -> None:
    length = clock.precise(edit.duration_seconds)
    picture = f"{edit.width}×{edit.height} at {edit.fps} fps" if edit.width else "no picture"
    click.echo(f"{edit.edit_id}  {click.style(edit.name, bold=True)}  revision {edit.revision}, {length}, {picture}")
    rows = [
        [
            clip.clip_id,
            clock.precise(clip.start_seconds),
            clip.video_id,
            clock.precise(clip.source_start_seconds),
            clock.precise(clip.source_end_seconds),
            clip.reason or "",
        ]
        for clip in edit.clips
    ]
    if rows:
        table(["CLIP", "AT", "VIDEO", "FROM", "TO", "WHY"], rows)
    if edit.next_offset:
        note(f"There are {edit.clip_count} clips: edit show {edit.edit_id} --offset {edit.next_offset}")


@show_text.register
def _(listing: results.EditList) -> None:
    table(["ID", "NAME"], [list(each) for each in listing.edits.items()])


def summary(plan: results.CutPlan) -> str:
    """Return a plan in one line: its cuts, the time saved and the length of the result."""
    saved = f", {plan.seconds_saved:.1f} s saved" if plan.seconds_saved else ""
    edit = f" ({plan.edit_id})" if plan.applied else ""
    if not plan.cut_count:
        return f"The result is {plan.duration_seconds:.1f} s long{edit}"
    return f"{text.counted(plan.cut_count, 'cut')}{saved}; the result is {plan.duration_seconds:.1f} s long{edit}"


def warn(plan: results.CutPlan) -> None:
    """Print a plan's warnings on stderr."""
    for warning in plan.warnings:
        note(warning)


@show_text.register
def _(plan: results.CutPlan) -> None:
    for cut in plan.cuts:
        length = cut.end_seconds - cut.start_seconds
        click.echo(f"{clock.precise(cut.start_seconds)}  {length:6.2f} s  {cut.reason}  {cut.words}".rstrip())
    click.echo(summary(plan))
    warn(plan)
    more_from(plan.next_offset)


@show_text.register
def _(render: results.Render) -> None:
    click.echo(render.output)
    if check := render.check:
        problems = text.counted(check.problem_count, "problem") if check.problem_count else "no problems"
        checked = f"{text.counted(check.join_count, 'join')} checked" if check.join_count else "checked"
        click.echo(f"  {checked}, {problems}")
        for problem in check.problems[:_SHOWN_PROBLEMS]:
            note(f"  {clock.precise(problem.at_seconds)}  {problem.detail}")
    for path in filter(None, (render.captions, render.contact_sheet, render.receipt)):
        click.echo(f"  {path}")


@show_text.register
def _(export: results.EditExport) -> None:
    click.echo(export.file_path)
    for loss in export.not_carried:
        note(loss)
    note(export.note)
