"""Running one producer in a thread of its own for several consumers, each of which gets every item."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing


class FanOut[Item]:
    """Hands each item to `count` numbered consumers, and runs at most `ahead` items in front of the slowest.

    The producer runs while this is entered as a context, and until every consumer has been disconnected.
    """

    def __init__(self, items: Generator[Item], count: int, ahead: int) -> None:
        self._items = items
        self._ahead = ahead
        self._queues: dict[int, deque[Item]] = {consumer: deque() for consumer in range(count)}
        self._changed = threading.Condition()  # guards the queues, and the two fields below
        self._has_ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._produce, name="fan-out", daemon=True)

    def __enter__(self) -> FanOut[Item]:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._queues.clear()
            self._changed.notify_all()
        self._thread.join()

    def disconnect(self, consumer: int) -> None:
        """Drop a consumer's items, and wait for it no more. Any thread may call this, and more than once."""
        with self._changed:
            self._queues.pop(consumer, None)
            self._changed.notify_all()

    def read(self, consumer: int) -> Iterator[Item]:
        """Yield the items, and then raise the producer's error, if any. It ends early if the consumer is dropped."""
        while True:
            with self._changed:
                while consumer in self._queues and not self._queues[consumer] and not self._has_ended:
                    self._changed.wait()
                queue = self._queues.get(consumer)
                if queue is None:
                    return
                if not queue:
                    break
                item = queue.popleft()
                self._changed.notify_all()
            yield item
        if self._error:
            raise self._error

    def _produce(self) -> None:
        try:
            with closing(self._items):
                for item in self._items:
                    if not self._deliver(item):
                        break
        except BaseException as error:  # The consumers raise it, since none may take a part for the whole.
            self._error = error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _deliver(self, item: Item) -> bool:
        """Queue the item once every consumer has room for it. Return whether any consumer is left."""
        with self._changed:
            while any(len(queue) >= self._ahead for queue in self._queues.values()):
                self._changed.wait()
            for queue in self._queues.values():
                queue.append(item)
            self._changed.notify_all()
            return bool(self._queues)
