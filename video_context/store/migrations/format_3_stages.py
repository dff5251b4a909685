"""The part of format 3 that holds typed jobs, versioned stage results, events and speaker turns."""

SQL = """
-- Anything that a stage finds at a time: a beat, a sound, a face. The box is from 0 to 1, with its origin top left.
CREATE TABLE events(
    video INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
    kind TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    label TEXT, score REAL, x0 REAL, y0 REAL, x1 REAL, y1 REAL,
    track INTEGER                           -- the same for the events that follow one thing through time
);
CREATE INDEX events_by_time ON events(video, kind, start);

-- The voices of a video, and when each speaks. Turns may overlap. The names that people give are in the notebook.
CREATE TABLE speakers(
    video INTEGER REFERENCES videos ON DELETE CASCADE, number INTEGER, label TEXT NOT NULL, PRIMARY KEY(video, number)
) WITHOUT ROWID;
CREATE TABLE speaker_turns(
    video INTEGER, start REAL, end REAL NOT NULL, speaker INTEGER,
    PRIMARY KEY(video, speaker, start), FOREIGN KEY(video, speaker) REFERENCES speakers ON DELETE CASCADE
) WITHOUT ROWID;
"""
