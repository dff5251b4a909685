"""A kind of short texts, with nothing but the defaults."""

from video_context.search.retriever import Retriever

RETRIEVER = Retriever
