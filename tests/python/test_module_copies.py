"""RDB files, the AOF and replicas hold what the primary holds."""

import time
from pathlib import Path

import kinds
import pytest
from engines import HOSTS, OTHER_SETTINGS, engine, plain_client, replica_of
from redis.exceptions import ResponseError
from servers import built, free_port, program, running, wait_until

DEADLINE = 4_102_444_800_123
# These take their parameters from the settings.
DEFAULTED = [
    "BF.ADD bf a",
    "BF.INSERT bf-insert NONSCALING ITEMS a b",
    "BF.RESERVE bf-reserve 0.01 10",
    "CF.ADD cf a",
    "CF.INSERTNX cf-insert CAPACITY 8 ITEMS a b",
    "CF.RESERVE cf-reserve 4",
    "CMS.INITBYPROB cms 0.1 0.1",
    "TOPK.RESERVE topk 3",
    "TDIGEST.CREATE td",
]

pytestmark = pytest.mark.parametrize("name", HOSTS)


def create_defaulted(node):
    for layout in kinds.LAYOUTS:
        node.say(f"CONFIG SET nigh.default-layout {layout}")
        for command, key, *rest in map(str.split, DEFAULTED):
            node.call(command, f"default:{key}:{layout}", *rest)


def contents(node):
    """A digest of each key with its expiry, in the two databases that the tests use."""
    found = {}
    # The host keeps its last count in the string, also on a replica.
    node.say("PFCOUNT pf")
    for database in (5, 0):
        node.call("SELECT", database)
        for key in node.say("KEYS *"):
            if not key.endswith(kinds.INEXACT.encode()):
                digest = node.call("DEBUG", "DIGEST-VALUE", key)
                found[database, key] = digest, node.call("PEXPIRETIME", key)
    return found


def fill(node):
    """Database 5 has the names of database 0, with other values."""
    node.say("SELECT 5")
    kinds.create(node.call)
    kinds.add(node.call, 7)
    node.say("SELECT 0")
    kinds.create(node.call)
    for key in kinds.KINDS:
        node.call("PEXPIREAT", key, DEADLINE)
    create_defaulted(node)


def digest_outline(node):
    """What every copy of the inexact kind has exactly, and then its median."""
    info = node.call("TDIGEST.INFO", kinds.INEXACT)
    low, median, high = map(float, node.call("TDIGEST.QUANTILE", kinds.INEXACT, 0, 0.5, 1))
    return info[info.index(b"Observations") + 1], low, high, median


def assert_alike(ours, theirs):
    assert ours[:3] == theirs[:3]
    assert ours[3] == pytest.approx(theirs[3], abs=0.02 * (theirs[2] - theirs[1]))


def wait_for_rewrite(node):
    def is_done():
        info = node.info("persistence")
        return info["aof_rewrite_in_progress"] == info["aof_rewrite_scheduled"] == "0"

    wait_until(is_done, "the AOF is rewritten")
    assert node.info("persistence")["aof_last_bgrewrite_status"] == "ok"


@pytest.mark.parametrize("medium", ["rdb", "aof", "aof with preamble", "aof of commands"])
def test_a_restart_with_other_settings_and_no_memory_to_spare(name, medium, tmp_path):
    flags = ["--appendonly", "no" if medium == "rdb" else "yes"]
    flags += ["--aof-use-rdb-preamble", "no" if medium == "aof of commands" else "yes"]
    with engine(name, *flags, folder=tmp_path) as node:
        fill(node)
        # Both take more than one chunk. The third key is an upload that has only begun.
        for layout in kinds.LAYOUTS:
            node.say(f"CMS.INITBYDIM large-{layout} 2200000 2 LAYOUT {layout}")
            node.say(f"CMS.INCRBY large-{layout} a 1 b 2 c 3")
        node.call("SKETCH.LOADCHUNK", "upload", *node.say("SKETCH.SCANDUMP cbf 0"))
        end, body = node.say("SKETCH.SCANDUMP cbf 1")
        node.call("SKETCH.LOADCHUNK", "upload", 101, body[:100])
        uploaded = node.say("SKETCH.EXPORT cbf")

        if medium.startswith("aof "):
            node.say("BGREWRITEAOF")
            wait_for_rewrite(node)
        kinds.add(node.call, 1)
        expected, outline = contents(node), digest_outline(node)
        node.say("SAVE" if medium == "rdb" else "WAITAOF 1 0 0")

    with engine(name, *flags, *OTHER_SETTINGS, "--maxmemory", 1, folder=tmp_path) as node:
        assert contents(node) == expected
        assert_alike(digest_outline(node), outline)
        node.say("CONFIG SET maxmemory 0")
        node.call("SKETCH.LOADCHUNK", "upload", end, body[100:])
        assert node.say("SKETCH.EXPORT upload") == uploaded


@pytest.mark.parametrize("diskless_load", ["disabled", "swapdb"])
def test_replicas_end_identical_whenever_they_join(name, diskless_load):
    flags = [*OTHER_SETTINGS, "--maxmemory", 1, "--repl-diskless-load", diskless_load]
    with engine(name) as primary, replica_of(primary, *flags) as early:
        fill(primary)
        kinds.add(primary.call, 1)
        with replica_of(primary, *flags) as late:
            for round in range(2, 6):
                # Reads must not set a copy apart.
                kinds.answers(late.call if round % 2 else primary.call)
                kinds.add(primary.call, round)
            primary.call("EVAL", "return redis.call('BF.ADD', KEYS[1], 'a')", 1, "scripted")
            for command in ["MULTI", "CF.ADD queued a", "CF.DEL cf-redis item1", "EXEC"]:
                primary.say(command)
            for replica in (early, late):
                primary.wait_for(replica)
                assert contents(replica) == contents(primary)
                assert_alike(digest_outline(replica), digest_outline(primary))
                assert replica.info("stats")["unexpected_error_replies"] == "0"


def test_a_write_that_memory_stops_part_way_is_replicated_only_so_far(name):
    with engine(name) as primary, replica_of(primary) as replica:
        for layout in kinds.LAYOUTS:
            primary.say(f"BF.RESERVE {layout} 0.01 1000 EXPANSION 32768 LAYOUT {layout}")
        primary.say("CF.RESERVE cuckoo 1024 EXPANSION 32768 LAYOUT REDIS")
        primary.say("CONFIG SET maxmemory 15mb")
        for start in ["BF.MADD redis", "BF.MADD native", "CF.INSERT cuckoo ITEMS"]:
            replies = primary.call(*start.split(), *range(1500))
            assert replies[0] == 1 and any(isinstance(reply, Exception) for reply in replies)
        primary.wait_for(replica)
        assert contents(replica) == contents(primary)


def test_a_replica_that_joins_midway_has_the_same_windows(name):
    """Panes pass by the primary's clock, and some events are late or too late."""
    plain = {key: kinds.KINDS[f"{key}-native"] for key in ["bf", "cms", "topk", "td"]}
    plain |= {key: kinds.KINDS[key] for key in ["distinct", "theta"]}

    def write(node, rounds):
        for round in rounds:
            seconds, micros = map(int, node.call("TIME"))
            late = seconds * 1000 + micros // 1000 - round * 37 % 500
            for key, kind in plain.items():
                numbers = range(round * 20, round * 20 + 40)
                node.call(*kinds.words(kind.add, key, numbers))
                command, _, *rest = kinds.words(kind.add, key, numbers[::-3])
                try:
                    node.call("WINDOW.WRITE", key, "AT", late, command, *rest)
                except ResponseError as error:
                    assert command.startswith("BF.") and "older than the window" in str(error)
                if key != "bf":
                    node.call("WINDOW.STORE", f"stored:{key}", key)
            time.sleep(0.01)

    def states(node):
        return {key: node.call("SKETCH.EXPORT", key) for key in node.say("KEYS *")}

    with engine(name) as primary:
        for key, kind in plain.items():
            primary.call(*kinds.words(kind.create, key, []), "WINDOW", "300ms")
        write(primary, range(40))
        with replica_of(primary) as replica:
            write(primary, range(40, 120))
            primary.wait_for(replica)
            assert len(states(primary)) == 11
            # The primary may free a pane between the two readings.
            wait_until(lambda: states(replica) == states(primary), "they are the same")
            assert primary.say("SKETCH.INFO cms")[-2:] > [b"dropped", 0]


def create_by_adding(call):
    """Each of these writes both creates its key and adds to it."""
    for layout in kinds.LAYOUTS:
        call("CF.INSERT", f"new-cf-{layout}", "LAYOUT", layout, "ITEMS", *range(3000))
        call("CF.INSERT", f"vast-cf-{layout}", "LAYOUT", layout, "CAPACITY", 9**7, "ITEMS", "a")
    call("CF.ADD", "new-cf", "a")
    call("BF.INSERT", "new-window", "WINDOW", "1h", "ITEMS", "a", "b")


def test_each_write_is_one_command_and_so_outlives_a_restart_without_a_default_user(name, tmp_path):
    rings = {key: kinds.KINDS[f"{key}-native"] for key in ["bf", "cms", "topk", "td"]}
    rings |= {key: kinds.KINDS[key] for key in ["distinct", "theta"]}
    log = ["--appendonly", "yes", "--appendfsync", "always"]

    def states(call):
        return {key: call("SKETCH.EXPORT", key) for key in call("KEYS", "*")}

    with engine(name, *log, folder=tmp_path) as node:
        create_by_adding(node.call)
        for key, kind in rings.items():
            node.call(*kinds.words(kind.create, key, []), "WINDOW", "5s", "PANES", 1000)
        for round in range(20):
            # Each round finds a new pane. Every other one repeats the items of the one before.
            time.sleep(0.006)
            for key, kind in rings.items():
                node.call(*kinds.words(kind.add, key, range(round // 2, round // 2 + 3)))
            node.call("BF.INSERT", "bf", "NOCREATE", "ITEMS", round)
            node.call("CF.ADD", "new-cf-native", round)
        expected = states(node.call)
    logged = b"".join(path.read_bytes() for path in tmp_path.glob("appendonlydir/*.incr.aof"))
    assert b"\r\nMULTI\r\n" not in logged.upper()
    assert len(logged) < 500_000, "an almost empty filter of 8 MB takes little room"

    config = tmp_path / "users.conf"
    config.write_text("user default off\nuser app on >word ~* +@all\n")
    port = free_port()
    command = [program(f"{name}-server"), config, "--bind", "127.0.0.1", "--port", port, *log]
    command += ["--dir", tmp_path, "--loadmodule", Path(built("NIGH_MODULE")).resolve()]
    with (
        running([*command, *OTHER_SETTINGS]),
        plain_client(port, username="app", password="word") as app,
    ):
        assert states(app.execute_command) == expected


def test_a_write_that_only_restore_could_replicate_is_refused_without_it(name, tmp_path):
    config = tmp_path / "hardened.conf"
    config.write_text('rename-command RESTORE ""\n')
    with engine(name, config=config) as primary, replica_of(primary) as replica:
        kinds.create(primary.call)
        create_by_adding(primary.call)
        primary.say("BF.RESERVE fixed 0.01 100 NONSCALING LAYOUT redis")
        primary.say("BF.RESERVE old 0.01 100 NONSCALING LAYOUT redis")
        primary.say("BF.ADD fixed a")
        primary.call("SKETCH.LOADCHUNK", "upload", *primary.say("SKETCH.SCANDUMP cms-redis 0"))
        before = contents(primary)
        for words in [
            ["BF.UNIONSTORE", "new", "fixed"],
            ["BF.INTERSTORE", "old", "fixed"],
            ["SKETCH.IMPORT", "new", primary.say("SKETCH.EXPORT cms-redis")],
            ["SKETCH.IMPORT", "old", primary.say("SKETCH.EXPORT pf"), "REPLACE"],
            ["SKETCH.LOADCHUNK", "upload", *primary.say("SKETCH.SCANDUMP cms-redis 1")],
        ]:
            with pytest.raises(ResponseError, match="replicated as RESTORE"):
                primary.call(*words)
        assert contents(primary) == before
        primary.call("SKETCH.IMPORT", "new", primary.say("SKETCH.EXPORT cms-native"))
        primary.wait_for(replica)
        assert contents(replica) == contents(primary)
