"""The optional dependencies, which come with the package's extras."""

from importlib.util import find_spec

from video_context.core.errors import VideoContextError

INSTALL_TORCH = 'In the checkout run `uv sync --extra torch`, or `pip install ".[torch]"`.'


def is_installed(module: str) -> bool:
    """Tell whether a module is installed, without importing it."""
    return find_spec(module) is not None


def require_torch_extra(module: str) -> None:
    """Raise BINARY_MISSING, with the command that installs it, if a module of the `torch` extra is absent."""
    if not is_installed(module):
        raise VideoContextError("BINARY_MISSING", f"{module} comes with the `torch` extra.", INSTALL_TORCH)
