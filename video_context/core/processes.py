"""Starting a process that outlives this one, and telling whether a process still runs."""

import subprocess
import sys
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO


def start_detached(command: list[str], folder: Path, environment: Mapping[str, str], output: IO[bytes]) -> int:
    """Start a command that goes on when this process or its terminal ends, and return its process id."""
    start = partial(
        subprocess.Popen, command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    )
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            # MCP hosts put their servers in a job object, and closing that ends every process in it.
            process = start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # The job object lets no process leave.
            process = start(creationflags=flags)
    else:
        process = start(start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()  # Otherwise it would remain as a zombie.
    return process.pid


def is_alive(process_id: int) -> bool:
    """Tell whether a process runs. A zombie does not, and one that may not be inspected is taken to."""
    import psutil

    try:
        return bool(psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
