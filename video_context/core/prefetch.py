"""Running a producer in a thread of its own, a little ahead of its consumer."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetch[Item](items: Iterator[Item], count: int) -> Generator[Item]:
    """Yield the items, while a thread works out the next `count` of them. None must not be among them."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(count))
        while True:
            item = coming.popleft().result()
            if item is None:
                return
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
