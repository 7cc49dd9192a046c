"""Installing and loading the extension, and its page of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

import duck
import duckdb
from duck import one, rows
from servers import ROOT, built
from test_docs import FENCED

LOAD_AND_GO_ON = """
import duckdb, sys
db = duckdb.connect(config={"allow_unsigned_extensions": True})
try:
    db.load_extension(sys.argv[1])
except duckdb.Error as error:
    print(error)
print(db.sql("from duckdb_functions() where function_name ^@ 'nigh_'").fetchall())
"""


def test_an_old_duckdb_is_refused_and_goes_on():
    packages = Path(built("NIGH_OLD_DUCKDB")).parents[1]
    command = [sys.executable, "-c", LOAD_AND_GO_ON, built("NIGH_DUCKDB")]
    variables = os.environ | {"PYTHONPATH": str(packages)}
    message, functions = subprocess.check_output(command, env=variables, text=True).splitlines()
    assert "needs DuckDB 2.0 or later, and this is v1.5.6" in message
    assert functions == "[]"


def test_it_installs_and_loads_by_name(tmp_path):
    settings = {"allow_unsigned_extensions": True, "extension_directory": str(tmp_path)}
    with duckdb.connect(config=settings) as db:
        db.execute(f"install '{built('NIGH_DUCKDB')}'")
    with duckdb.connect(config=settings) as db:
        assert one(db, "load nigh; load nigh; select nigh_estimate(nigh_hll('ada'))") == 1


def test_the_manuals_sql_gives_the_results_shown(tmp_path, monkeypatch):
    """After a statement, a comment for each row shows its result."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/duckdb.md").read_text()
    blocks = FENCED.findall(page + (ROOT / "README.md").read_text())
    script = "".join(block for language, block in blocks if language == "sql")
    script = script.replace("target/release/nigh.duckdb_extension", built("NIGH_DUCKDB"))
    steps = re.findall(r"(.*?);\n((?:-- [^\n]*\n)*)", script, re.DOTALL)
    assert sum(bool(shown) for _, shown in steps) > 3
    with duck.connect(threads=1, extension_directory=str(tmp_path)) as db:
        for statement, shown in steps:
            result, is_query = db.sql(statement), statement.split()[0] in ("SELECT", "WITH")
            found = result.select("columns(*)::text").fetchall() if is_query else []
            assert "".join(f"-- {' | '.join(row)}\n" for row in found) == shown, statement
        names = (
            "select distinct function_name from duckdb_functions() where function_name ^@ 'nigh_'"
        )
        assert {name for (name,) in rows(db, names)} == set(re.findall(r"`(nigh_\w+)\(", page))
