"""An operation is one typed `Library` method. Its MCP tool, its command and its reference entry derive from it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from video_context import text
from video_context.errors import VideoContextError, failing_as

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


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

    def call(self, library: object, given: dict[str, Any]) -> Any:
        try:
            checked = self.arguments.model_validate(given)
        except ValidationError as error:
            problems = {
                _place(e["loc"]): e["msg"].replace("Extra inputs are not permitted", "unknown argument")[:300]
                for e in error.errors()[:8][::-1]
            }
            detail = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
            raise VideoContextError(
                "INVALID_ARGUMENT", text.clean(f"{detail}. {self.name} takes {', '.join(self.parameters)}.")
            ) from None
        with failing_as("CACHE_WRITE_FAILED", OSError):
            return self.method(library, **dict(checked))


def _place(location: tuple[int | str, ...]) -> str:
    """As `ops[2].trim.start`, without the names of the types that were tried."""
    parts = [
        part for part in location[1:] if isinstance(part, int) or (part.isidentifier() and part not in ("float", "str"))
    ]
    return (str(location[0]) + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts))[:80]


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
