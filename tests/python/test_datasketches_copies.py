"""What an import made is the same after a restart and on a replica, in the server and the module."""

import datasketches as ds
import pytest
from engines import HOSTS, engine, plain_client, replica_of
from redis import ResponseError
from servers import ROOT, nigh_server

IMAGES = ROOT / "crates/nigh/tests/fixtures/images"
WINDOW = "WINDOW 1h CLOCK EVENT"
# For each key: its image, its options, and the command that first creates it, if any.
KEYS = {
    "unknown-hll": ("hll-4.long", "", None),
    "unknown-theta": ("theta.long", "", None),
    "hll": ("hll-set.long", "ITEMS INTEGERS", None),
    "theta": ("theta.long", "ITEMS INTEGERS", "THETA.RESERVE @ ITEMS INTEGERS"),
    "kll": ("kll.float", "VALUES FLOAT", "TDIGEST.CREATE @"),
    "digest": ("t-digest.double", "", None),
    "top": ("frequent.long", "VALUES LONG", "TOPK.RESERVE @ 3 LAYOUT NATIVE"),
    "recent-hll": (
        "hll-8.long",
        "ITEMS TEXT AT 5000",
        f"DISTINCT.RESERVE @ PRECISION 7 LAYOUT DATASKETCHES {WINDOW}",
    ),
    "recent-kll": ("kll.int", "VALUES INT AT 5000", f"TDIGEST.CREATE @ {WINDOW}"),
    "recent-top": ("frequent.string", "VALUES STRING", f"TOPK.RESERVE @ 3 {WINDOW}"),
}


def fill(call):
    for key, (name, options, creation) in KEYS.items():
        if creation:
            call(*creation.replace("@", key).split())
        words = [(IMAGES / name).read_bytes(), "FORMAT", "DATASKETCHES", *options.split()]
        for _ in range(2):
            call("SKETCH.IMPORT", key, *words, "MERGE")
    call("PEXPIREAT", "digest", 4_102_444_800_000)
    image = (IMAGES / "t-digest.float").read_bytes()
    call("SKETCH.IMPORT", "digest", image, "REPLACE", "KEEPTTL", "FORMAT", "DATASKETCHES")
    return contents(call)


def contents(call):
    with pytest.raises(ResponseError, match="ITEMS"):
        call("THETA.UNIONSTORE", "both", "theta", "unknown-theta")
    return {key: (call("SKETCH.EXPORT", key), call("PEXPIRETIME", key)) for key in KEYS}


def test_the_server_replays_its_log(tmp_path):
    with nigh_server("--dir", tmp_path) as port, plain_client(port) as client:
        expected = fill(client.execute_command)
    with nigh_server("--dir", tmp_path) as port, plain_client(port) as client:
        assert contents(client.execute_command) == expected


@pytest.mark.parametrize("name", HOSTS)
def test_the_module_replicates_and_replays_its_aof(name, tmp_path):
    flags = ["--appendonly", "yes", "--appendfsync", "always"]
    with (
        engine(name, *flags, folder=tmp_path) as primary,
        replica_of(primary, "--replica-read-only", "no") as replica,
    ):
        expected = fill(primary.call)
        primary.wait_for(replica)
        assert contents(replica.call) == expected
    with engine(name, *flags, folder=tmp_path) as node:
        assert contents(node.call) == expected
        node.say("DEBUG RELOAD")
        assert contents(node.call) == expected


@pytest.mark.parametrize("name", HOSTS)
def test_an_image_in_the_aof_of_the_last_release_holds_text(name, tmp_path):
    theirs = ds.update_theta_sketch()
    theirs.update("a")
    commands = [
        [b"SKETCH.IMPORT", b"key", theirs.compact().serialize(), b"FORMAT", b"DATASKETCHES"],
        [b"THETA.ADD", b"key", b"a", b"b"],
    ]
    with (tmp_path / "appendonly.aof").open("wb") as aof:
        for words in commands:
            aof.write(b"*%d\r\n" % len(words))
            aof.writelines(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
    with engine(name, "--appendonly", "yes", folder=tmp_path) as node:
        assert node.say("THETA.COUNT key") == 2
