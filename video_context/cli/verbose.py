"""The `--verbose` option, which prints this process's trace and that of the workers that run its jobs."""

import threading
from contextlib import suppress
from pathlib import Path

import click

from video_context.core import logs, settings, text
from video_context.core.errors import VideoContextError
from video_context.jobs import workers

_POLL_SECONDS = 0.1


def add_option(command: click.Command, hidden: bool = False) -> None:
    """Let a command and all of its subcommands take --verbose. Only the top one lists it."""
    help_text = "Print each decision and its reason to stderr. It can also follow the command."
    option = click.Option(
        ["-v", "--verbose"], is_flag=True, expose_value=False, callback=_turn_on, hidden=hidden, help=help_text
    )
    command.params.append(option)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_option(subcommand, hidden=True)


def _turn_on(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if not wanted or logs.is_verbose():
        return
    logs.set_verbose(True)
    with suppress(VideoContextError):  # The command itself reports a bad setting.
        context.find_root().call_on_close(_WorkerLogs(settings.load().root).stop)


class _WorkerLogs:
    """Copies to stderr what the workers add to their logs from now on."""

    def __init__(self, root: Path) -> None:
        self._paths = [workers.log_path(root, slot) for slot in range(workers.slot_count())]
        self._offsets = {path: path.stat().st_size for path in self._paths if path.exists()}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _follow(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            self._copy_new_lines()
        self._copy_new_lines()

    def _copy_new_lines(self) -> None:
        for path in self._paths:
            with suppress(OSError), path.open("rb") as file:
                offset = self._offsets.get(path, 0)
                if offset > path.stat().st_size:  # A new worker has started the log afresh.
                    offset = 0
                file.seek(offset)
                whole_lines, newline, _ = file.read().rpartition(b"\n")
                self._offsets[path] = offset + len(whole_lines) + len(newline)
                for line in whole_lines.decode(errors="replace").splitlines():
                    click.echo(text.clean(line), err=True)
