"""The index's tables. Each migration takes it one format up; add to the list, and never edit a released entry."""

from video_context.store.migrations import format_1, format_2, format_3_search, format_3_stages

MIGRATIONS = [format_1.SQL, format_2.SQL, format_3_search.SQL + format_3_stages.SQL]
