"""An operation is one typed `Library` method. Its MCP tool, its command and its reference entry derive from it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from video_context.core import schemas, text
from video_context.core.errors import VideoContextError, failing_as

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# An error stays short enough to read, however much is wrong with a call.
_MOST_PROBLEMS = 8
_PROBLEM_CHARACTERS = 300
_PLACE_CHARACTERS = 80


@dataclass
class Operation:
    method: Callable[..., Any]
    read_only: bool
    destructive: bool
    online: bool

    @property
    def name(self) -> str:
        return self.method.__name__

    @property
    def description(self) -> str:
        return " ".join((self.method.__doc__ or "").split())

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.method).parameters.items())[1:])

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in self.parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)

    @cached_property
    def schema(self) -> schemas.Schema:
        return schemas.simplify(self.arguments.model_json_schema())

    def call(self, library: object, given: dict[str, Any]) -> Any:
        given = schemas.coerce(given, self.schema)
        try:
            checked = self.arguments.model_validate(given)
        except ValidationError as error:
            raise VideoContextError("INVALID_ARGUMENT", text.clean(self._explain(error))) from None
        with failing_as("CACHE_WRITE_FAILED", OSError):
            return self.method(library, **dict(checked))

    def _explain(self, error: ValidationError) -> str:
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
        return f"{listed}. {' '.join(dict.fromkeys(usages))}"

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
    parts = [
        part for part in location[1:] if isinstance(part, int) or (part.isidentifier() and part not in ("float", "str"))
    ]
    return (str(location[0]) + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts))[
        :_PLACE_CHARACTERS
    ]


OPERATIONS: dict[str, Operation] = {}


def operation(
    read_only: bool = False, destructive: bool = False, online: bool = False
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    def register(method: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        described = OPERATIONS[method.__name__] = Operation(method, read_only, destructive, online)

        @wraps(method)
        def checked(*values: Arguments.args, **named: Arguments.kwargs) -> Returned:
            inspect.signature(method).bind_partial(
                *values, **{k: v for k, v in named.items() if k in described.parameters}
            )
            result: Returned = described.call(
                values[0], dict(zip(described.parameters, values[1:], strict=False)) | named
            )
            return result

        return checked

    return register
