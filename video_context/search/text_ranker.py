"""The ranker that all kinds of text share, so that their scores are weighed against each other."""

import logging
from collections.abc import Iterator
from itertools import islice

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings
from video_context.extractors import embedding
from video_context.models import choices
from video_context.search import fusion, spaces
from video_context.search.lookup import Lookup
from video_context.search.query import Query
from video_context.search.ranker import Effort, RankedRow, Ranking
from video_context.search.ranking import Scorer, Shortlist
from video_context.search.spaces import Calibration, Cosines
from video_context.store.passages import TEXT_SPACE

logger = logging.getLogger(__name__)

_WIDENINGS = (4, 24)  # times the usual effort, for pages past a shortlist's end; the last covers the furthest page


class TextRanker:
    """Ranks passages by their words and, where they have vectors in the text space, by their meaning."""

    def rank(self, lookup: Lookup, query: Query, settings: Settings, effort: Effort) -> Ranking:
        """Return the rows that match, best first. Those far down are ranked only if they are read."""
        model_name = lookup.db.setting("embed_model")
        cosines, note = _compare_by_meaning(lookup, query, settings, model_name)
        scorer = Scorer(lookup, query, cosines, Calibration.for_model(choices.embed_model(model_name)))
        first = scorer.shortlist(effort)
        rows = fusion.without_repeats(_widening(scorer, first, effort))
        return Ranking(rows, first.weak, first.literal_count, used_vectors=cosines is not None, note=note)


TEXT_RANKER = TextRanker()


def _compare_by_meaning(
    lookup: Lookup, query: Query, settings: Settings, model_name: str | None
) -> tuple[Cosines | None, str | None]:
    """Return the query's cosines, or None if it can match only by words, and what to tell the user about that."""
    catalog = lookup.catalog
    index = catalog.vectors(lookup.db, TEXT_SPACE, choices.embed_identity(model_name))
    note = None
    if lacking := spaces.videos_lacking_vectors(lookup, index):
        note = f"{lacking} can match by words only, not by meaning; see repair_embeddings."
    if not query.whole or not (lookup.shards & index.usable).any():
        return None, note
    try:
        embedder = embedding.load(settings, model_name)
    except VideoContextError as error:
        return None, f"Matched by words only. {error}"

    english = catalog.english if embedder.english_only else None
    if english is not None and not (text.is_latin(query.text) and (lookup.allowed & english)[index.rows].any()):
        return None, "Matched by words only: the model knows only English. VCM_EMBED_MODEL can name a multilingual one."
    (vector,) = embedder.embed([query.text])
    if len(index.rows) and len(vector) != index.width:
        return None, "Matched by words only: the stored vectors do not fit the model; see repair_embeddings."
    return Cosines(lookup, index, vector, among=english), note


def _widening(scorer: Scorer, shortlist: Shortlist, effort: Effort) -> Iterator[RankedRow]:
    """Yield rows, best first and with repeats, in an order that does not depend on how many are read.

    A shortlist is sure only of its first rows. Past those, a wider one supplies the rest, so that pages never overlap.
    """
    sure_count = effort.by_meaning
    for factor in _WIDENINGS:
        if shortlist.complete:
            break
        yield from islice(shortlist.rows, sure_count)
        logger.debug("The page goes past the first %d rows, so the effort is raised %d times.", sure_count, factor)
        wider = effort.times(factor)
        shortlist = scorer.shortlist(wider)
        sure_count = wider.by_meaning
    yield from shortlist.rows
