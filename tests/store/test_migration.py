"""The upgrade to format 3 keeps everything, however it is interrupted. It starts from the released library."""

import subprocess
import sys
from contextlib import closing

import apsw
import pytest

from tests.conftest import refused
from tests.store.test_released import unpack
from video_context.store import database, passages
from video_context.store.database import Database
from video_context.store.migrations import MIGRATIONS

# With a tiny page cache, the unfinished transaction reaches the disk, as it does in a large library.
KILLED_MIGRATION = """
import pathlib, sys, apsw, psutil
from video_context.store.database import Database

def kill_when_far_enough(share):
    if share >= float(sys.argv[2]):
        psutil.Process().kill()

apsw.connection_hooks.append(lambda connection: connection.execute("PRAGMA cache_size = 1; PRAGMA cache_spill = 1").fetchall())
db = Database(pathlib.Path(sys.argv[1]))
db.on_migration_progress = kill_when_far_enough
db.size()
"""


class Format2(Database):
    migrations = MIGRATIONS[:2]


@pytest.fixture
def answers(tmp_path):
    return unpack(tmp_path / "home")


@pytest.fixture
def root(answers, library):
    """The folder of an index in format 2."""
    with closing(Format2(library.settings.root)) as db:
        assert db.value("PRAGMA user_version") == 2
    return library.settings.root


def contents(root):
    """Return the index's format, its schema and the rows of each table."""
    with closing(apsw.Connection(str(root / "index.sqlite"))) as connection:
        assert connection.pragma("integrity_check") == "ok"
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE TABLE%'").fetchall()
        found = {
            name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in [*tables, ["sqlite_schema"]]
        }
        return found | {"format": connection.pragma("user_version")}


def test_ids_terms_and_vectors_stay_and_a_notes_id_becomes_its_ref(root):
    before = contents(root)
    shares = []
    with closing(Database(root)) as db:
        db.on_migration_progress = shares.append
        found = passages.fetch(db, [key for key, *_ in before["passages"]])
        vectors = db.query("SELECT shard, space, model, width, bits FROM shard_vectors")
        assert db.query("PRAGMA foreign_key_check") == [] and db.value("PRAGMA freelist_count") == 0
    after = contents(root)

    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1) and len(shares) > 10
    for table in ("vectors", "placements", "terms_data"):
        assert after[table] == before[table] != []
    assert after["shards"] == [(key, revision, layout) for key, revision, _, layout, _ in before["shards"]]
    assert vectors == [(key, 0, model, 384, bits) for key, _, model, _, bits in before["shards"]]
    for key, start, end, text, speaker, _ in before["passages"]:
        is_note = key >> 22 & 3 == 2
        assert found[key] == ((start, end, text, None, speaker) if is_note else (start, end, text, speaker, None))
    assert any(passage.ref for passage in found.values()) and any(passage.speaker for passage in found.values())


def test_a_new_index_reports_no_migration(tmp_path):
    with closing(Database(tmp_path)) as db:
        db.on_migration_progress = pytest.fail
        assert db.value("PRAGMA user_version") == len(MIGRATIONS)


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_migration_that_is_killed_loses_nothing_and_runs_again(root, answers, library, share):
    before = contents(root)
    killed = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, root, str(share)], capture_output=True, timeout=60)
    assert killed.returncode != 0 and killed.stderr == b""
    assert (root / "index.sqlite-wal").stat().st_size > 0
    assert contents(root) == before
    for query, hits in answers["searches"].items():
        found = library.search_videos(query, limit=1)
        assert [(hit.video_id, hit.kind) for hit in found.hits] == [(hit["video_id"], hit["kind"]) for hit in hits]


def test_a_migration_that_runs_out_of_room_says_so_and_loses_nothing(root, monkeypatch):
    before = contents(root)

    def forbid_growth(connection):
        connection.pragma("max_page_count", 1)  # SQLite raises that to the pages that the file has.

    with monkeypatch.context() as patch, closing(Database(root)) as db, refused("INSUFFICIENT_DISK"):
        patch.setattr(apsw, "connection_hooks", [forbid_growth])
        db.size()
    assert contents(root) == before


def test_a_read_only_index_is_migrated_in_a_copy(root, monkeypatch):
    """Root may write anywhere, so only the answer to that question is replaced."""
    before = {path: path.read_bytes() for path in root.glob("index.*")}
    monkeypatch.setattr(database.os, "access", lambda path, mode: False)
    with closing(Database(root)) as db:
        notes = [note for key in passages.owners(db, "note") for note in passages.of_video(db, key, "note").values()]
        assert notes and all(note.ref.startswith("note-") for note in notes)
    assert {path: path.read_bytes() for path in root.glob("index.*")} == before


def test_a_notebook_that_is_out_of_reach_is_not_taken_for_an_empty_one(library):
    # A loop of links fails as a folder without permission does, and does so for root too.
    path = library.context.notebook.path
    path.parent.mkdir(parents=True)
    path.symlink_to(path)
    with refused("CACHE_WRITE_FAILED", "notebook.sqlite"):
        library.list_notes()
