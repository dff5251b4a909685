"""The trace of what the program decides, which `--verbose` turns on."""

import logging
import sys

_PACKAGE_LOGGER = logging.getLogger("video_context")
_FORMAT = "%(asctime)s.%(msecs)03d %(name)s: %(message)s"
_handler = logging.StreamHandler(sys.stderr)
_handler.setFormatter(logging.Formatter(_FORMAT, "%H:%M:%S"))


def set_verbose(verbose: bool) -> None:
    """Start or stop writing this process's trace to stderr. Warnings are written either way."""
    _PACKAGE_LOGGER.setLevel(logging.DEBUG if verbose else logging.NOTSET)
    if verbose:
        _PACKAGE_LOGGER.addHandler(_handler)
    else:
        _PACKAGE_LOGGER.removeHandler(_handler)


def is_verbose() -> bool:
    """Tell whether the trace is wanted, through `set_verbose` or through the program's own logging setup."""
    return _PACKAGE_LOGGER.isEnabledFor(logging.DEBUG)
