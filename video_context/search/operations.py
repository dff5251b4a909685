"""The operations that search."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal
from weakref import WeakKeyDictionary

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.core.records import Kind
from video_context.ingest.context import Context
from video_context.search import retrievers
from video_context.search.results import SearchResults

if TYPE_CHECKING:
    from video_context.search.scope import Scope
    from video_context.search.searcher import Searcher

    KnownKind = Kind
else:
    KnownKind = Literal[retrievers.kind_names()]

_searchers: WeakKeyDictionary[Context, Searcher] = WeakKeyDictionary()


@operation("search", read_only=True)
def search_videos(
    context: Context,
    query: Annotated[str, Field(description='A question, keywords or an "exact phrase".')],
    video_id: Annotated[a.Name | list[a.Name] | None, Field(description="Only this video, or these.")] = None,
    limit: Annotated[int, Field(ge=1, le=100, description="The most hits to return.")] = 8,
    collection: a.CollectionFilter = None,
    kind: Annotated[KnownKind | None, Field(description="Only this kind of evidence.")] = None,
    start: a.Start = None,
    end: a.End = None,
    mode: Annotated[
        Literal["hybrid", "exact"], Field(description="exact lists every occurrence in order, with counts.")
    ] = "hybrid",
    offset: a.Offset = 0,
) -> Paged[SearchResults]:
    """Find the moments at which something is said or shown, by words and by meaning. If weak is true, nothing
    matches well."""
    scope = _scope(context, video_id, collection, kind, start, end)
    return _searcher(context).search(query, scope, mode, offset, limit)


@operation(read_only=True)
def mentions(
    context: Context,
    query: str,
    video_id: a.Name | list[a.Name] | None = None,
    collection: a.CollectionFilter = None,
    kind: KnownKind | None = None,
    start: a.Start = None,
    end: a.End = None,
) -> Paged[SearchResults]:
    """Find every exact occurrence of the query, with no limit on their number."""
    scope = _scope(context, video_id, collection, kind, start, end)
    return _searcher(context).search(query, scope, "exact", 0, sys.maxsize)


def _scope(
    context: Context,
    named: str | list[str] | None,
    collection: str | None,
    kind: Kind | None,
    start: a.Start,
    end: a.End,
) -> Scope:
    from video_context.search import scope

    names = named if named is None or isinstance(named, list) else [named]
    for name in names or []:
        context.restore_if_evicted(name)
    return scope.resolve_scope(context.db, context.notebook, names, collection, kind, clock.parse_range(start, end))


def _searcher(context: Context) -> Searcher:
    """Return the library's searcher, which keeps its catalog in memory between calls."""
    from video_context.search.searcher import Searcher

    if context not in _searchers:
        _searchers[context] = Searcher(context.db, context.notebook, context.settings)
    return _searchers[context]
