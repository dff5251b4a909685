"""Format 1 of the index: its first tables."""

SQL = """
CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO meta VALUES ('revision', 0);

CREATE TABLE videos(
    key INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so a late write cannot land on another video
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,                   -- JSON, as are the next four: see records.py
    about TEXT NOT NULL,
    transcript TEXT,
    screen TEXT,
    notes TEXT NOT NULL DEFAULT '{}',
    embed_model TEXT,                       -- set while the vectors cover all the text
    vector_count INTEGER NOT NULL DEFAULT 0,
    index_bytes INTEGER NOT NULL DEFAULT 0,
    file_bytes INTEGER NOT NULL DEFAULT 0,
    pinned INTEGER NOT NULL DEFAULT 0,
    accessed_at REAL NOT NULL
);
CREATE INDEX videos_by_use ON videos(accessed_at, file_bytes);

-- Other names of a video: file URIs, file stamps, content hashes, URLs and merged ids.
CREATE TABLE aliases(
    name TEXT PRIMARY KEY, video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX aliases_by_video ON aliases(video);

CREATE TABLE collections(
    name TEXT, video INTEGER REFERENCES videos ON DELETE CASCADE, PRIMARY KEY(name, video)
) WITHOUT ROWID;
CREATE INDEX collections_by_video ON collections(video);

CREATE TABLE segments(
    video INTEGER REFERENCES videos ON DELETE CASCADE,
    start REAL, end REAL NOT NULL, text TEXT NOT NULL, speaker TEXT,
    words TEXT,                             -- JSON: for each, ms from the start, ms long, characters
    original TEXT,                          -- JSON: text, speaker and words, where a correction changed them
    PRIMARY KEY(video, start)
) WITHOUT ROWID;

CREATE TABLE signals(
    video INTEGER REFERENCES videos ON DELETE CASCADE, name TEXT, data BLOB NOT NULL, UNIQUE(video, name)
);

-- id = video key << 24 | kind << 22 | position, so that a video's passages are one range in every table.
-- A note has the key of its subject in the notebook instead, and its own id in place of a speaker.
CREATE TABLE passages(
    id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, text TEXT NOT NULL, speaker TEXT,
    confidence REAL
);
CREATE TABLE placements(
    passage INTEGER, start REAL, end REAL NOT NULL, x0 REAL, y0 REAL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    PRIMARY KEY(passage, start, x0, y0)
) WITHOUT ROWID;
CREATE VIRTUAL TABLE terms USING fts5(
    listed, content='', contentless_delete=1, detail=none, tokenize="ascii tokenchars '.+#_'"
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row);
CREATE TABLE vectors(id INTEGER PRIMARY KEY, vector BLOB NOT NULL);  -- int8

-- What search keeps in memory for the passages of one video and kind, as packed arrays.
CREATE TABLE shards(
    id INTEGER PRIMARY KEY,                 -- its passages' id >> 22
    revision INTEGER NOT NULL,
    model TEXT,
    layout BLOB NOT NULL,                   -- store/passages.py: LAYOUT
    bits BLOB                               -- the sign of each dimension of each vector
);
CREATE INDEX shards_by_revision ON shards(revision);

CREATE TABLE keyframes(
    video INTEGER REFERENCES videos ON DELETE CASCADE, time REAL, PRIMARY KEY(video, time)
) WITHOUT ROWID;

CREATE TABLE jobs(
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL UNIQUE,           -- the id of a video or a batch
    request TEXT NOT NULL,                  -- JSON: its options and settings
    state TEXT NOT NULL DEFAULT 'queued',   -- queued, running, done or error
    batched INTEGER NOT NULL DEFAULT 0,
    slot INTEGER, process INTEGER,
    stage TEXT NOT NULL DEFAULT 'queued',
    progress REAL NOT NULL DEFAULT 0,
    error_code TEXT, error_detail TEXT,
    queued_at REAL NOT NULL, ended_at REAL
);
CREATE INDEX jobs_by_state ON jobs(state, batched, id);

CREATE TABLE batches(id TEXT PRIMARY KEY, collection TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE batch_items(
    batch TEXT REFERENCES batches ON DELETE CASCADE,
    position INTEGER, source TEXT NOT NULL, subject TEXT, skipped INTEGER NOT NULL,
    error_code TEXT, error_detail TEXT,
    PRIMARY KEY(batch, position)
) WITHOUT ROWID;
CREATE INDEX batch_items_by_subject ON batch_items(subject);
"""
