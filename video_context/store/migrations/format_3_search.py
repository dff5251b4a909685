"""The part of format 3 that makes room for more kinds of passage, and for more vector spaces.

Every id of formats 1 and 2 keeps its meaning (see store/passage_ids.py), so the large tables are not rewritten.
"""

SQL = """
-- The numbers that stand for kinds and spaces inside ids. A name gets its number when it is first stored.
CREATE TABLE passage_kinds(number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO passage_kinds VALUES (0, 'speech'), (1, 'screen'), (2, 'note');
CREATE TABLE vector_spaces(number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO vector_spaces VALUES (0, 'text');

-- A note's id was held in place of a speaker.
ALTER TABLE passages ADD COLUMN ref TEXT;
UPDATE passages SET ref = speaker, speaker = NULL WHERE id IN (
    SELECT passages.id FROM shards CROSS JOIN passages
    WHERE shards.id & 3 = 2 AND passages.id BETWEEN shards.id << 22 AND ((shards.id + 1) << 22) - 1
);

ALTER TABLE shards RENAME TO format_2_shards;

-- A shard is the passages of one kind in one video. Search keeps these packed arrays in memory.
CREATE TABLE shards(
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,              -- changes with its passages, and with their vectors in any space
    layout BLOB NOT NULL                    -- store/passages.py: LAYOUT
);
INSERT INTO shards SELECT id, revision, layout FROM format_2_shards;

-- A row for each space in which a shard has vectors, or is to have them.
CREATE TABLE shard_vectors(
    shard INTEGER NOT NULL REFERENCES shards ON DELETE CASCADE,
    space INTEGER NOT NULL REFERENCES vector_spaces,
    model TEXT,                             -- NULL until each of its passages has been embedded
    width INTEGER NOT NULL DEFAULT 0,       -- the dimensions of a vector
    bits BLOB,                              -- the sign of each dimension of each vector
    UNIQUE(shard, space)
);
INSERT INTO shard_vectors SELECT
    id, 0, iif(bits IS NULL, NULL, model),
    coalesce((
        SELECT length(vector) FROM vectors WHERE vectors.id BETWEEN old.id << 22 AND ((old.id + 1) << 22) - 1 LIMIT 1
    ), 0),
    bits
FROM format_2_shards AS old;

DROP TABLE format_2_shards;
CREATE INDEX shards_by_revision ON shards(revision);
"""
