"""Search: a query and a scope in, hits that can be cited out.

`searcher` runs a search. Each kind of evidence has a module in `retrievers`, which builds on `retriever`. Rankers
(`ranking` for text, `vector_ranking` for any other vector space) order the rows of the `catalog`, `fusion` merges
their orders, and `moments` turns rows into what a hit shows.
"""
