"""Ranking by cosine alone, for passages whose vectors are in a space of their own, such as pictures."""

import logging
from dataclasses import dataclass

import numpy as np

from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings
from video_context.search import spaces
from video_context.search.lookup import Lookup
from video_context.search.query import Query
from video_context.search.ranker import Effort, RankedRow, Ranking
from video_context.search.spaces import Cosines, VectorSpace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class VectorRanker:
    """Ranks the passages that have vectors in a space. Its model is loaded only if the scope has some."""

    space: VectorSpace

    def rank(self, lookup: Lookup, query: Query, settings: Settings, effort: Effort) -> Ranking:
        """Return the nearest rows. If any matches well, those that are not related at all are left out."""
        if query.required or not query.whole or not lookup.shards.any():  # A quoted phrase is matched only by words.
            return Ranking()
        db = lookup.db
        name = self.space.name
        index = lookup.catalog.vectors(db, name, self.space.model(db))
        note = None
        if lacking := spaces.videos_lacking_vectors(lookup, index):
            note = f"The {name} vectors of {lacking} are missing for now."
        if not lookup.allowed[index.rows].any():
            return Ranking(note=note)
        try:
            vector = self.space.embed_query(db, settings, query.text)
        except VideoContextError as error:
            return Ranking(note=f"The {name} vectors were not searched. {error}")
        if len(vector) != index.width:
            return Ranking(note=f"The {name} vectors were not searched, since they do not fit their model.")
        if not vector.any():
            return Ranking(note=note)

        cosines = Cosines(lookup, index, vector)
        rows = cosines.read_nearest(cosines.eligible(lookup.allowed), effort.by_bits)
        rows = rows[np.argsort(-cosines.values[rows], kind="stable")]
        calibration = self.space.calibration(db)
        best = float(cosines.values[rows].max(initial=-1))
        logger.debug("The best cosine in the %s space is %.3f; below %.3f is weak.", name, best, calibration.weak_below)
        weak = best < calibration.weak_below
        if not weak:
            rows = rows[cosines.values[rows] > calibration.related]
        return Ranking((RankedRow(row, "meaning") for row in rows.tolist()), weak, used_vectors=True, note=note)
