"""Edits, plans and renders as a person reads them."""

import click

from video_context.cli.display import more_from, note, show_text, table
from video_context.core import clock, text
from video_context.edit import results


@show_text.register
def _(edit: results.Edit) -> None:
    length = clock.precise(edit.duration_seconds)
    form = f"{edit.width}×{edit.height} at {edit.fps} fps" if edit.width else "no picture"
    click.echo(f"{edit.edit_id}  {click.style(edit.name, bold=True)}  revision {edit.revision}, {length}, {form}")
    rows = [
        [
            c.clip_id,
            clock.precise(c.start_seconds),
            c.video_id,
            *map(clock.precise, (c.source_start_seconds, c.source_end_seconds)),
            c.reason or "",
        ]
        for c in edit.clips
    ]
    if rows:
        table(["CLIP", "AT", "VIDEO", "FROM", "TO", "WHY"], rows)
    note(
        f"There are {edit.clip_count} clips: edit show {edit.edit_id} --offset {edit.next_offset}"
        if edit.next_offset
        else None
    )


@show_text.register
def _(listing: results.Edits) -> None:
    table(["ID", "NAME"], [list(each) for each in listing.edits.items()])


def summary(plan: results.Plan) -> str:
    saved = f", {plan.seconds_saved:.1f} s saved" if plan.seconds_saved else ""
    edit = f" ({plan.edit_id})" if plan.applied else ""
    return f"{text.counted(plan.cut_count, 'cut')}{saved}; the result is {plan.duration_seconds:.1f} s long{edit}"


def warn(plan: results.Plan) -> None:
    for warning in plan.warnings:
        note(warning)


@show_text.register
def _(plan: results.Plan) -> None:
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
        click.echo(f"  {text.counted(check.join_count, 'join')} checked, {problems}")
        for problem in check.problems[:20]:
            note(f"  {clock.precise(problem.at_seconds)}  {problem.detail}")
    for path in filter(None, (render.captions, render.contact_sheet, render.receipt)):
        click.echo(f"  {path}")


@show_text.register
def _(handoff: results.EditExport) -> None:
    click.echo(handoff.file_path)
    for loss in handoff.not_carried:
        note(loss)
    note(handoff.note)
