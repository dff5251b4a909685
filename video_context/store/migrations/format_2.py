"""Format 2 of the index: the outcome of each video's ingest, and evictions."""

SQL = """
ALTER TABLE videos ADD COLUMN failure TEXT;  -- JSON
UPDATE videos SET failure = (
    SELECT json_object('stage', state, 'code', error_code, 'detail', error_detail) FROM jobs
    WHERE subject = videos.id AND error_code IS NOT NULL AND request ->> 'speech'
);
UPDATE videos SET source = json_set(
    source, '$.sha256', (SELECT substr(name, 8) FROM aliases WHERE video = key AND name LIKE 'sha256:%')
);

CREATE INDEX failed_videos ON videos(failure) WHERE failure IS NOT NULL;
CREATE INDEX jobs_holding_slots ON jobs(slot) WHERE slot IS NOT NULL AND state IN ('queued', 'running');

CREATE TABLE evictions(
    video_id TEXT PRIMARY KEY, title TEXT NOT NULL, text_kept INTEGER NOT NULL, evicted_at REAL NOT NULL,
    cause TEXT                              -- the subject of the job that made room, if one did
) WITHOUT ROWID;
CREATE INDEX evictions_by_time ON evictions(evicted_at);

-- A correction during an embedding could leave vectors that belong to other passages.
UPDATE shards SET model = NULL, bits = NULL WHERE length(bits) > 0 AND length(bits) != length(layout) / 12 * (
    SELECT (length(vector) + 63) / 64 * 8 FROM vectors WHERE vectors.id >= shards.id << 22 LIMIT 1
);
UPDATE videos SET embed_model = NULL WHERE key IN (SELECT id >> 2 FROM shards WHERE model IS NULL AND id & 3 < 2);

-- ingest/upkeep.py finishes these, which need more than SQL.
INSERT INTO meta SELECT value, 1 FROM json_each('["unsaved_choices", "unchecked_urls"]')
    WHERE EXISTS (SELECT 1 FROM meta WHERE key != 'revision');
"""
