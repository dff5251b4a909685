"""An edit in the formats of other editors. `writer_table.py` lists them."""
