"""One module for each kind of passage that can be searched, named after that kind.

A module here sets `RETRIEVER` to `search.retriever.Retriever` or to a subclass of it, and nothing else has to list it.
A kind of short, separate texts needs no more than `RETRIEVER = Retriever`. Every search imports all of these modules,
so one that needs a model should import its runtime only when it is used.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from video_context.core.records import Kind

if TYPE_CHECKING:
    from video_context.search.retriever import Retriever

_LISTED_FIRST = ("speech", "screen", "note")  # as in the released schemas


def kind_names() -> tuple[Kind, ...]:
    """Return the names of the kinds. No retriever is imported, which keeps `--help` and the MCP handshake quick."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    return tuple(dict.fromkeys([*_LISTED_FIRST, *names]))


def load_all() -> dict[Kind, Retriever]:
    """Import every retriever, and return one of each by its kind."""
    return {kind: importlib.import_module(f"{__name__}.{kind}").RETRIEVER(kind) for kind in kind_names()}
