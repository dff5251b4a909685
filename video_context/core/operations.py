"""An operation is one typed function in a feature's `operations.py`, whose first parameter is the open library.

Its `Library` method, its MCP tool, its command's options and its reference entry all derive from that function.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from video_context.core import limits, schemas, text
from video_context.core.errors import VideoContextError

ToolGroup = Literal["ingest", "search", "notes", "edit"]
DEFAULT_TOOL_GROUPS: tuple[ToolGroup, ...] = ("ingest", "search", "notes", "edit")
# What is done before an operation runs: nothing; opening the library; or also applying the notebook's latest changes.
Preparation = Literal["none", "open", "sync"]

# An error stays short enough to read, however much is wrong with a call.
_MOST_PROBLEMS = 8
_PROBLEM_CHARACTERS = 300
_PLACE_CHARACTERS = 80


@dataclass
class Operation:
    """A function, with what the interfaces need to know about it. `operation` explains the fields."""

    function: Callable[..., Any]
    group: ToolGroup | None
    read_only: bool
    destructive: bool
    online: bool
    preparation: Preparation
    reply_bytes: int

    @property
    def name(self) -> str:
        """The name of the function, which is also that of the method and the tool."""
        return self.function.__name__

    @property
    def description(self) -> str:
        """The function's docstring, on one line."""
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The parameters that a caller gives, by name."""
        _context, *given = inspect.signature(self.function).parameters.values()
        return {parameter.name: parameter for parameter in given}

    @cached_property
    def arguments(self) -> type[BaseModel]:
        """The model that validates a call's arguments."""
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in self.parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)

    @cached_property
    def schema(self) -> schemas.Schema:
        """The JSON schema of the arguments."""
        return schemas.simplify(self.arguments.model_json_schema())

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments checked and converted, with their defaults, or raise INVALID_ARGUMENT."""
        try:
            return dict(self.arguments.model_validate(schemas.coerce(given, self.schema)))
        except ValidationError as error:
            raise self._explain(error) from None

    def _explain(self, error: ValidationError) -> VideoContextError:
        """Say what is wrong in each place, and then what the operation or the item at fault takes."""
        problems: dict[str, str] = {}
        usages = []
        for each in error.errors()[:_MOST_PROBLEMS]:
            problem = each["msg"].removeprefix("Value error, ")[:_PROBLEM_CHARACTERS]
            if each["type"] == "extra_forbidden":
                problem = "unknown argument" if len(each["loc"]) == 1 else "unknown field"
            elif each["type"] == "sequence_str":
                problem = "give an array; this is a string, and not valid JSON for one"
            elif each["type"] in ("union_tag_invalid", "union_tag_not_found"):
                problem = f"its {each['ctx']['discriminator']} is missing or unknown"
            problems.setdefault(_place(each["loc"]), problem)
            usages.append(self._usage(each["loc"]))
        listed = "; ".join(f"{place}: {problem}" for place, problem in problems.items())
        return VideoContextError("INVALID_ARGUMENT", text.clean(f"{listed}."), " ".join(dict.fromkeys(usages)))

    def _usage(self, location: tuple[int | str, ...]) -> str:
        """List the fields of the tagged item at a location, such as `("ops", 2, "trim")`, or else the arguments."""
        items = self.schema["properties"].get(location[0], {}).get("items", {})
        kinds = {}
        for choice in schemas.alternatives(items):
            if "properties" in choice:
                for tag_name, tag in schemas.tags(choice).items():
                    kinds[tag] = [name for name in choice["properties"] if name != tag_name]
        if not kinds or len(location) == 1:
            return f"{self.name} takes {', '.join(self.parameters)}."
        if len(location) > 2 and location[2] in kinds:
            return f"{location[2]} takes {', '.join(kinds[location[2]])}."
        return f"Each of {location[0]} is an object whose {tag_name} is one of {', '.join(kinds)}."


def _place(location: tuple[int | str, ...]) -> str:
    """Write a location as `ops[2].trim.start`, without the names of the types that were tried."""
    place = str(location[0])
    for part in location[1:]:
        if isinstance(part, int):
            place += f"[{part}]"
        elif part.isidentifier() and part not in ("float", "str"):
            place += f".{part}"
    return place[:_PLACE_CHARACTERS]


OPERATIONS: dict[str, Operation] = {}


def operation[Function: Callable[..., Any]](
    group: ToolGroup | None = None,
    *,
    read_only: bool = False,
    destructive: bool = False,
    online: bool = False,
    preparation: Preparation = "sync",
    reply_bytes: int = limits.REPLY_BYTES,
) -> Callable[[Function], Function]:
    """Register a function as an operation, and leave it as it is for other features to call.

    With a `group` it is also an MCP tool, and `reply_bytes` is the size that a `Paged` result is cut to there.
    `read_only`, `destructive` and `online` are the tool's hints. The web UI may call only what is read-only.
    """

    def register(function: Function) -> Function:
        OPERATIONS[function.__name__] = Operation(
            function, group, read_only, destructive, online, preparation, reply_bytes
        )
        return function

    return register


def tools_in(groups: Sequence[ToolGroup]) -> dict[str, Operation]:
    """Return the tools of those groups by name, group by group."""
    tools: dict[str, Operation] = {}
    for group in get_args(ToolGroup):
        if group in groups:
            members = [each for each in OPERATIONS.values() if each.group == group]
            # By module, so that the order does not depend on which was imported first.
            tools |= {each.name: each for each in sorted(members, key=lambda each: each.function.__module__)}
    return tools
