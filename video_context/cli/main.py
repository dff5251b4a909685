"""The `video-context` command, which gathers the subcommands and reports their errors."""

import io
import os
import sys
from typing import Any

import click

from video_context.cli import display, editing, installation, managing, notes, searching, verbose
from video_context.core.errors import VideoContextError, is_disk_full

_SECTIONS = {
    "Search and read": searching.commands,
    "Index and manage videos": managing.commands,
    "Notes and corrections": notes.commands,
    "Cut": editing.commands,
    "Set up": installation.commands,
}
_INTERRUPTED_STATUS = 130
_SUMMARY_CHARACTERS = 80


class _Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        _prepare_streams()
        try:
            return super().invoke(context)
        except OSError as error:
            if not is_disk_full(error):
                raise
            click.secho("INSUFFICIENT_DISK: The disk is full, so the output is incomplete.", fg="red", err=True)
            os._exit(1)  # A normal exit would try to write the rest again.
        except VideoContextError as error:
            click.secho(str(error), fg="red", err=True)
            sys.exit(1)
        except KeyboardInterrupt:
            display.note("Stopped. The same command resumes.")
            sys.exit(_INTERRUPTED_STATUS)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, group in _SECTIONS.items():
            rows = [
                (name.ljust(width), each.get_short_help_str(_SUMMARY_CHARACTERS))
                for name, each in group.commands.items()
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


def _prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # PYTHONUNBUFFERED is set. An unbuffered write to a full disk stops short, and raises nothing.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="video-context")
def main() -> None:
    """Search what is said and shown in videos, and cite the exact moment.

    Wherever a VIDEO is named, its id, path or URL will do.
    """


for _group in _SECTIONS.values():
    for _command in _group.commands.values():
        main.add_command(_command)
verbose.add_option(main)
