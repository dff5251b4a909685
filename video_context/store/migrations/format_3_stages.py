"""The part of format 3 that holds typed jobs, versioned stage results, events and speaker turns."""

SQL = """
-- Jobs get a kind, and a subject can have one of each. Their ids name files, so those are kept and never reused.
ALTER TABLE jobs RENAME TO untyped_jobs;
CREATE TABLE jobs(
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,                  -- the id of a video, a batch or a render
    payload TEXT NOT NULL,                  -- JSON, whose model the kind decides
    settings TEXT NOT NULL,                 -- JSON: those of the caller
    retry_hint TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued',   -- queued, running, done, error or cancelled
    batched INTEGER NOT NULL DEFAULT 0,
    slot INTEGER, process INTEGER,
    activity TEXT NOT NULL DEFAULT 'queued',
    progress REAL NOT NULL DEFAULT 0,
    error TEXT,                             -- JSON: Failure in core/results.py
    queued_at REAL NOT NULL, ended_at REAL,
    UNIQUE(subject, kind)
);
INSERT INTO sqlite_sequence SELECT 'jobs', seq FROM sqlite_sequence WHERE name = 'untyped_jobs';
INSERT INTO jobs
    WITH typed AS (
        SELECT *,
            CASE
                WHEN request ->> 'render' IS NOT NULL THEN 'render'
                WHEN subject LIKE 'batch-%' THEN 'batch'
                WHEN request ->> 'speech' THEN 'ingest'
                WHEN json_array_length(request, '$.signals') THEN 'measure'
                ELSE 'repair'
            END AS kind,
            (
                SELECT json_group_array(stage) FROM (
                    SELECT 'speech' AS stage WHERE request ->> 'speech'
                    UNION ALL SELECT 'screen' WHERE request ->> 'visual'
                    UNION ALL SELECT 'vectors' WHERE request ->> 'embed'
                    UNION ALL SELECT value FROM json_each(request, '$.signals')
                )
            ) AS stages
        FROM untyped_jobs
    )
    SELECT id, kind, subject,
        iif(
            kind = 'render',
            json_object('order', request -> 'render'),
            json_object('stages', json(stages), 'options', json_remove(request, '$.settings'), 'pin', request -> 'pin')
        ),
        request -> 'settings',
        iif(kind = 'render', 'Render again.', 'Ingest again to resume.'),
        iif(error_detail = 'The render was cancelled, and nothing was written.', 'cancelled', state),
        batched, slot, process, stage, progress,
        iif(error_code IS NULL, NULL, json_object('code', error_code, 'detail', error_detail)),
        queued_at, ended_at
    FROM typed;
DROP TABLE untyped_jobs;

-- How an ingest ended is its job's to say, now that no other job takes that one's place.
INSERT OR IGNORE INTO jobs(kind, subject, payload, settings, retry_hint, state, error, progress, queued_at, ended_at)
    SELECT 'ingest', id, '{"stages": []}', '{}', '', failure ->> 'stage', json_remove(failure, '$.stage'), 1, 0, 0
    FROM videos WHERE failure IS NOT NULL;
DROP INDEX failed_videos;
ALTER TABLE videos DROP COLUMN failure;

CREATE INDEX jobs_by_state ON jobs(state, batched, id);
CREATE INDEX jobs_holding_slots ON jobs(slot) WHERE slot IS NOT NULL AND state IN ('queued', 'running');
CREATE INDEX failed_jobs ON jobs(kind) WHERE error IS NOT NULL;

ALTER TABLE batch_items ADD COLUMN error TEXT;
UPDATE batch_items SET error = json_object('code', error_code, 'detail', error_detail) WHERE error_code IS NOT NULL;
ALTER TABLE batch_items DROP COLUMN error_code;
ALTER TABLE batch_items DROP COLUMN error_detail;
UPDATE jobs SET error = json_set(error, '$.retryable', json('true'))
    WHERE error ->> 'code' IN ('NETWORK', 'INGEST_INTERRUPTED');
UPDATE batch_items SET error = json_set(error, '$.retryable', json('true'))
    WHERE error ->> 'code' IN ('NETWORK', 'INGEST_INTERRUPTED');

-- Which version of each stage made a video's results. All that is stored so far is of the first.
CREATE TABLE stage_results(
    video INTEGER REFERENCES videos ON DELETE CASCADE, stage TEXT, version INTEGER NOT NULL, PRIMARY KEY(video, stage)
) WITHOUT ROWID;
INSERT INTO stage_results
    SELECT key, 'speech', 1 FROM videos WHERE transcript IS NOT NULL
    UNION ALL SELECT key, 'screen', 1 FROM videos WHERE screen IS NOT NULL
    UNION ALL SELECT key, 'vectors', 1 FROM videos WHERE embed_model IS NOT NULL
    UNION ALL SELECT video, name, 1 FROM signals WHERE video IN (SELECT key FROM videos);
UPDATE videos SET notes = json_remove(notes, '$."signals failure"');

-- Anything that a stage finds at a time: a beat, a sound, a face. The box is from 0 to 1, with its origin top left.
CREATE TABLE events(
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    kind TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    label TEXT, score REAL, x0 REAL, y0 REAL, x1 REAL, y1 REAL,
    track INTEGER                           -- the same for the events that follow one thing through time
);
CREATE INDEX events_by_time ON events(video, kind, start);
INSERT INTO events(video, kind, start, end, label)
    SELECT video, 'filler', value ->> 0, value ->> 1, value ->> 2
    FROM signals, json_each(iif(name = 'fillers', CAST(data AS TEXT), '[]')) WHERE video IN (SELECT key FROM videos);
DELETE FROM signals WHERE name IN ('fillers', 'words');

-- The voices of a video, and when each speaks. Turns may overlap. The names that people give are in the notebook.
CREATE TABLE speakers(
    video INTEGER REFERENCES videos ON DELETE CASCADE, number INTEGER, label TEXT NOT NULL, PRIMARY KEY(video, number)
) WITHOUT ROWID;
CREATE TABLE speaker_turns(
    video INTEGER, start REAL, end REAL NOT NULL, speaker INTEGER,
    PRIMARY KEY(video, speaker, start), FOREIGN KEY(video, speaker) REFERENCES speakers ON DELETE CASCADE
) WITHOUT ROWID;
"""
