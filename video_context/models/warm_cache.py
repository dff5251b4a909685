"""Keeping loaded models in memory, so that a worker or a server loads each one once."""

import logging
import threading
from collections.abc import Callable, Hashable

logger = logging.getLogger(__name__)


class WarmCache[Model]:
    """Holds the latest models of one role. Threads that want the same model wait for one load."""

    def __init__(self, role: str, capacity: int = 1) -> None:
        self._role = role
        self._capacity = capacity
        self._models: dict[Hashable, Model] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, load: Callable[[], Model]) -> Model:
        """Return the model under that key. If it is not held, load it, and drop the least recently used."""
        with self._lock:
            if key in self._models:
                model = self._models.pop(key)
            else:
                logger.debug("Loading the %s model.", self._role)
                model = load()
            self._models[key] = model
            if len(self._models) > self._capacity:
                del self._models[next(iter(self._models))]
            return model

    def clear(self) -> None:
        """Drop every model, so that its memory can be freed."""
        with self._lock:
            self._models.clear()
