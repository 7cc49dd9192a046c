"""The check of imports notices what it is there for."""

import subprocess
import sys

import pytest
from servers import ROOT

LAYERED = {
    "lib.rs": "mod store; mod commands; mod clock; pub use commands::Row;",
    "clock.rs": "",
    "store/mod.rs": "mod shard; use self::shard::Shard; // crate::commands::Row",
    "store/shard.rs": "use super::Store; #[cfg(test)] mod tests { use crate::Row; }",
    "commands.rs": "use crate::{store::{self, Store as Keys}};",
}


def check(folder, changes):
    for name, code in (LAYERED | changes).items():
        path = folder / "nigh-server/src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
    command = [sys.executable, ROOT / "scripts/layers.py", folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_imports_that_point_down_pass(tmp_path):
    done = check(tmp_path, {})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"store/shard.rs": "use crate::Row;"}, "a circle: "),
        ({"store/a.rs": "use super::b::B;", "store/b.rs": "fn f() { super::a::g() }"}, "a circle"),
        ({"clock.rs": "use crate::store::Store;"}, "clock may not import store"),
        ({"commands.rs": "use crate::clock;"}, "commands may not import clock"),
        ({"extra.rs": ""}, "extra is in no layer"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, complaint):
    done = check(tmp_path, changes)
    assert done.returncode == 1 and complaint in done.stderr
