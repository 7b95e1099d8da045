"""A query that writes, reads a file or runs away is refused or stopped."""

import os
import pickle
import subprocess
import sys

import duckdb
import pytest

from lorebus import QueryLimits, Refused
from lorebus.features.sql.job import Job, Read
from lorebus_services.projector.sql.sandbox import Stopped
from tests.features.sql.histories import rows, sandbox, snapshots
from tests.support.repos import CITE, FACT, WAIT_SECONDS

ENDLESS = "SELECT count(*) FROM range(10000000) a, range(10000000) b WHERE a.range + b.range < 0"
FORBIDDEN = """
    DELETE FROM snapshot_0.log
    WITH gone AS (DELETE FROM snapshot_0.log RETURNING *) FROM gone
    CREATE TEMP TABLE t AS SELECT 1
    EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1
    DROP VIEW memories
    COMMIT; DROP VIEW memories
    SELECT 1; SELECT 2
    COPY memories TO '{folder}/out.csv'
    EXPLAIN ANALYZE COPY memories TO '{folder}/out.csv'
    EXPORT DATABASE '{folder}/out'
    ATTACH '{folder}/out.duckdb'
    INSTALL '{folder}/own.csv'
    LOAD '{folder}/own.csv'
    SET enable_external_access = true
    PRAGMA enable_profiling
    CALL enable_logging(storage = 'file', storage_path = '{folder}/out')
    FROM read_text('{folder}/own.csv')
    FROM '{folder}/own.csv'
    FROM glob('{folder}/*')
    FROM read_blob('{snapshot}')
    FROM query('FROM read_text(''{folder}/own.csv'')')
    SELECT getenv('LOREBUS_HOME')
    -- nothing
""".strip().splitlines()


def test_nothing_is_written_and_no_file_is_read(repo, tmp_path):
    repo.lore.remember(FACT, citations=CITE)
    (folder := tmp_path / "files").mkdir()
    (folder / "own.csv").write_text("a\n1\n")
    taken = snapshots(repo.home, repo.lore.repo)
    with sandbox(taken) as db:
        for query in FORBIDDEN:
            with pytest.raises((Stopped, duckdb.Error)) as refusal:
                rows(db, query.format(folder=folder, snapshot=taken.paths[repo.lore.repo]))
            assert "aborted" not in str(refusal.value), query
            db.execute("ROLLBACK; BEGIN TRANSACTION READ ONLY")
        assert rows(db, "SELECT fact FROM memories") == [(FACT,)]
    assert [each.name for each in folder.iterdir()] == ["own.csv"]


@pytest.mark.parametrize(
    ("query", "limits", "says"),
    [
        (ENDLESS, QueryLimits(seconds=0.3), "ran for 0.3 s.*--max-seconds"),
        ("SELECT length(repeat('x', 1500000000))", None, "1,024 MB.*--max-memory"),
        ("FROM range(1000000000000)", None, "100,000 rows.*--max-rows"),
        ("SELECT repeat('x', 2000000)", QueryLimits(result_megabytes=1), "1 MB.*--max-size"),
        ("SELECT fakt FROM memories", None, 'fakt.*"fact".*DESCRIBE'),
        ("SELECT 1", QueryLimits(seconds=0), "limit of seconds"),
    ],
)
def test_a_refusal_says_what_to_do(repo, query, limits, says):
    with pytest.raises(Refused, match=f"(?s){says}"):
        repo.lore.sql(query, limits=limits)
    assert repo.facts() == []


def test_parquet_is_held_to_the_same(repo, tmp_path):
    (folder := tmp_path / "files").mkdir()
    small = QueryLimits(result_megabytes=1)
    with pytest.raises(Refused, match="reaches no file"):
        repo.lore.sql_to_parquet(f"FROM read_text('{repo.root}/README.md')", folder / "out")
    with pytest.raises(Refused, match="--max-size"):
        repo.lore.sql_to_parquet("SELECT random() FROM range(1e9::INT)", folder / "o", limits=small)
    assert list(folder.iterdir()) == []
    os.mkfifo(folder / "pipe")
    with pytest.raises(Refused, match="no plain file"):
        repo.lore.sql_to_parquet("SELECT 1", folder / "pipe")


def test_the_process_ends_when_its_parent_has(repo):
    taken = snapshots(repo.home, repo.lore.repo)
    work = Read([ENDLESS], (), QueryLimits(seconds=2 * WAIT_SECONDS))
    job = pickle.dumps(Job(list(taken.paths.values()), taken.moment, work))
    command = [sys.executable, "-m", "lorebus_services.projector.sql"]
    done = subprocess.run(command, input=job, capture_output=True, timeout=WAIT_SECONDS)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")
