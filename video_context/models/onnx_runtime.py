"""ONNX Runtime sessions."""

from pathlib import Path
from typing import Any


def session(model: Path) -> Any:
    """Return a session with one thread. Callers run several inputs at once, which scales better than splitting one."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # Every input has its own size, so a plan would never be reused.
    options.add_session_config_entry("session.x64quantprecision", "1")  # Without VNNI, int8 sums would overflow.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
