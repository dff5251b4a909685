"""Arithmetic on spans of time."""

from collections.abc import Iterable

from video_context.core.records import Span


def merge_spans(spans: list[Span], gap: float = 0.0) -> list[Span]:
    """Return the spans in order, with those joined that overlap or are at most `gap` apart."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged:
            last_start, last_end = merged[-1]
            if start <= last_end + gap:
                merged[-1] = (last_start, max(end, last_end))
                continue
        merged.append((start, end))
    return merged


def gaps(covered: Iterable[Span], within: Span, longer_than: float) -> list[Span]:
    """Return the parts of `within` that no span covers and that last longer than `longer_than`."""
    low, high = within
    spans = merge_spans([(max(start, low), min(end, high)) for start, end in covered if end >= low and start <= high])
    edges = [low, *(edge for span in spans for edge in span), high]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end - start > longer_than]
