"""A kind whose vectors are colours, in a space of their own. Its model knows a few names of colours."""

import numpy as np

from video_context.search.retriever import Retriever
from video_context.search.spaces import Calibration
from video_context.search.vector_ranking import VectorRanker

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}


class ColourSpace:
    name = "colour"

    def model(self, db):
        return "rgb"

    def calibration(self, db):
        return Calibration(related=0.6, weak_below=0.8)

    def embed_query(self, db, settings, query):
        return np.sum([(0.01, 0.01, 0.01), *(COLOURS[word] for word in query.split() if word in COLOURS)], axis=0)


BY_COLOUR = VectorRanker(ColourSpace())


class SwatchRetriever(Retriever):
    rankers = (BY_COLOUR,)


RETRIEVER = SwatchRetriever
