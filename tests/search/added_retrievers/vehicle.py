"""A kind that is ranked both by its text and by its colour."""

from video_context.search.retrievers.swatch import BY_COLOUR

from video_context.search.retriever import Retriever
from video_context.search.text_ranker import TEXT_RANKER


class VehicleRetriever(Retriever):
    rankers = (TEXT_RANKER, BY_COLOUR)


RETRIEVER = VehicleRetriever
