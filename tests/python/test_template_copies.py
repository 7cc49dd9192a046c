"""Templates, and the keys that they make, reach files, replicas, backups and other servers."""

import shutil
from contextlib import contextmanager

import kinds
import pytest
from engines import HOSTS, OTHER_SETTINGS, cluster, engine, plain_client, replica_of
from migrations import migrate, nigh, url
from redis.exceptions import NoPermissionError, ResponseError
from servers import ROOT, nigh_server, wait_until
from test_module_copies import wait_for_rewrite
from test_templates import RESERVED

LIST = "SKETCH.TEMPLATE LIST"
SEEN = b"seen:* IDLE 25h BF.RESERVE 0.001 100 WINDOW 24h"
HITS = b"hits:[a-z]* CMS.INITBYDIM 5 2"
in_each_host = pytest.mark.parametrize("name", HOSTS)


def set_templates(call, *templates):
    for template in templates:
        call("SKETCH.TEMPLATE", "SET", *template.split())


def listed(call):
    return [b" ".join(words) for words in call(*LIST.split())]


def write(call, round):
    """Creates a key of each kind, and renews the one of the round before."""
    for name, kind in RESERVED.items():
        set_templates(call, f"{name}:* IDLE 1h {kind.create.replace('@', '')}")
        call("EXPIRE", f"{name}:{round - 1}", 1000)
        for key in (f"{name}:{round - 1}", f"{name}:{round}"):
            call(*kinds.words(kind.add, key, range(5)))
    call("CMS.MERGE", f"cms-redis:sum{round}", 1, f"cms-redis:{round}")
    call("DISTINCT.MERGE", f"distinct:sum{round}", f"distinct:{round}")
    for name in ("distinct", "distinct-window", "cms-redis"):
        file = call("SKETCH.EXPORT", f"{name.removesuffix('-window')}:{round}")
        call("SKETCH.IMPORT", f"{name}:merged{round}", file, "MERGE")
    call("BF.UNIONSTORE", f"bf-redis:sum{round}", f"bf-redis:{round}")
    call("BF.UNIONSTORE", f"bf-redis:some{round}", f"bf-redis:{round}", "bf-redis:quiet")
    call("CMS.MERGE", f"cms-redis:some{round}", 2, "cms-redis:quiet", f"cms-redis:{round}")
    call("WINDOW.STORE", f"none{round}", "distinct-window:quiet")
    call("EXPIRE", f"none{round}", 1000)


def contents(call):
    keys = call("KEYS", "*")
    return listed(call), {
        key: (call("SKETCH.EXPORT", key), call("PEXPIRETIME", key)) for key in keys
    }


@in_each_host
@pytest.mark.parametrize("medium", ["rdb", "aof", "aof with preamble", "aof of commands"])
def test_a_restart_from_files_that_hold_no_transaction(name, medium, tmp_path):
    flags = ["--appendonly", "no" if medium == "rdb" else "yes"]
    flags += ["--aof-use-rdb-preamble", "no" if medium == "aof of commands" else "yes"]
    with engine(name, *flags, folder=tmp_path) as node:
        set_templates(node.call, SEEN, HITS)
        write(node.call, 1)
        if medium.startswith("aof "):
            node.say("BGREWRITEAOF")
            wait_for_rewrite(node)
        write(node.call, 2)
        node.say("SKETCH.TEMPLATE DEL seen:*")
        node.say("SAVE" if medium == "rdb" else "WAITAOF 1 0 0")
        expected = contents(node.call)
    logged = b"".join(path.read_bytes() for path in tmp_path.glob("appendonlydir/*.incr.aof"))
    assert b"\r\nMULTI\r\n" not in logged.upper()
    with engine(name, *flags, *OTHER_SETTINGS, "--maxmemory", 1, folder=tmp_path) as node:
        ours = contents(node.call)
    for _, keys in (ours, expected):
        for key in [key for key in keys if key.startswith(kinds.INEXACT.encode())]:
            keys[key] = keys[key][1]
    assert ours == expected and HITS in ours[0]


@in_each_host
def test_an_aof_of_commands_keeps_them_without_any_key_even_if_it_began_in_a_pause(name, tmp_path):
    flags = ["--aof-use-rdb-preamble", "no"]
    with engine(name, *flags, folder=tmp_path) as node, replica_of(node) as replica:
        set_templates(node.call, SEEN, HITS)
        node.say("CONFIG SET appendonly yes")
        wait_for_rewrite(node)
        node.say("CLIENT PAUSE 600000 WRITE")
        sent = node.info("replication")["master_repl_offset"]
        node.say("BGREWRITEAOF")
        wait_for_rewrite(node)
        assert node.info("replication")["master_repl_offset"] == sent
        node.say("CLIENT UNPAUSE")
        logs = tmp_path / "appendonlydir"
        wait_until(
            lambda: sum(log.read_bytes().count(b"TEMPLATE") for log in logs.glob("*.aof")) == 2,
            "both are in the AOF",
        )
        node.wait_for(replica)
        assert replica.info("commandstats")["cmdstat_sketch.template|set"].startswith("calls=2,")
    with engine(name, *flags, "--appendonly", "yes", folder=tmp_path) as node:
        assert listed(node.call) == [HITS, SEEN]


@in_each_host
@pytest.mark.parametrize("loading", ["disabled", "swapdb"])
def test_a_replica_has_the_same_templates_bytes_and_expiries(name, loading):
    with engine(name) as primary, engine(name) as empty:
        write(primary.call, 1)
        with replica_of(primary, *OTHER_SETTINGS, "--repl-diskless-load", loading) as replica:
            write(primary.call, 2)
            primary.call(
                "EVAL", "return redis.call('CMS.INCRBY', KEYS[1], 'a', 1)", 1, "cms-redis:lua"
            )
            for command in ["MULTI", "TOPK.ADD topk-native:queued a", "SWAPDB 1 2", "EXEC"]:
                primary.say(command)
            primary.wait_for(replica)
            ours, theirs = contents(replica.call), contents(primary.call)
            for _, keys in (ours, theirs):
                for key in [key for key in keys if key.startswith(kinds.INEXACT.encode())]:
                    del keys[key]
            assert ours == theirs and b"cms-redis:lua" in ours[1]
            assert all(expiry > 0 for _, expiry in ours[1].values())
            assert replica.say("CMS.QUERY cms-redis:missing a") == [0]

            replica.call("REPLICAOF", "127.0.0.1", empty.port)
            wait_until(
                lambda: replica.is_synced_replica() and replica.say("DBSIZE") == 0, "it syncs"
            )
            assert replica.say(LIST) == []


@in_each_host
def test_a_file_without_templates_loads_without_the_module(name, tmp_path):
    with engine(name, folder=tmp_path) as node:
        set_templates(node.call, SEEN)
        for command in ["SKETCH.TEMPLATE DEL seen:*", "SET text 1", "SAVE"]:
            node.say(command)
    with engine(name, folder=tmp_path, options=None) as node:
        assert node.say("GET text") == b"1"


@in_each_host
def test_only_an_administrator_sets_them(name):
    with engine(name, options=["WITHOUT", "topk"]) as node:
        set_templates(node.call, HITS)
        with pytest.raises(ResponseError, match="without the topk family"):
            set_templates(node.call, "top:* TOPK.RESERVE 3")
        with pytest.raises(ResponseError, match="only for replicas"):
            node.say("SKETCH.REPLAY k 0 3 BF.ADD other a")
        for rules in ["+@read +@write +@sketch +@cms", "+@all -@admin", "+@all -@dangerous"]:
            node.say(f"ACL SETUSER app reset on >word ~hits:* {rules}")
            with plain_client(node.port, username="app", password="word") as app:
                assert app.execute_command("CMS.INCRBY", "hits:a", rules, 0) == [0]
                assert listed(app.execute_command) == [HITS]
                for words in ["SET * THETA.RESERVE", "DEL hits:[a-z]*"]:
                    with pytest.raises(NoPermissionError):
                        app.execute_command("SKETCH.TEMPLATE", *words.split())


@contextmanager
def served(*flags):
    with nigh_server(*flags) as port, plain_client(port) as client:
        yield url(port), client.execute_command


def test_the_stored_rdb_file_loads_and_migrates(tmp_path):
    shutil.copy(ROOT / "tests/python/fixtures/templates.rdb", tmp_path / "dump.rdb")
    with engine("valkey", folder=tmp_path) as node, served() as (target, call):
        migrate(tmp_path / "dump.rdb", target)
        assert listed(node.call) == listed(call) == [HITS, SEEN]
        assert call("CMS.QUERY", "hits:a", "x") == [1]


def test_a_backup_has_them(tmp_path):
    with served("--dir", tmp_path / "old") as (source, call):
        set_templates(call, SEEN, HITS)
        call("BF.ADD", "seen:a", "x")
        done = nigh("backup", source, tmp_path / "backup")
        assert "1 key" in done.stdout + done.stderr
    nigh("restore", tmp_path / "backup", tmp_path / "new")
    with served("--dir", tmp_path / "new") as (_, call):
        assert listed(call) == [HITS, SEEN]


def test_migrate_copies_compares_replaces_and_deletes_them():
    with served() as (source, ours), served() as (target, theirs):
        set_templates(ours, SEEN, HITS)
        assert "templates: 2 to copy" in migrate(source, target, "--dry-run").stderr
        done = migrate(source, target, "--verify", code=1)
        assert "template\tseen:*\tthe target lacks this template\n" in done.stdout
        assert listed(theirs) == []
        migrate(source, target, "--match", "seen:eu:*")
        assert listed(theirs) == [SEEN]

        own, other = b"own:* THETA.RESERVE", b"hits:[a-z]* CMS.INITBYDIM 9 2"
        set_templates(theirs, own, other, "seen:* idle 1500m bf.reserve 0.001 100 window 24h")
        done = migrate(source, target, code=1)
        assert (
            done.stdout
            == "template\thits:[a-z]*\tthe target has another template for this pattern\n"
        )
        assert "templates: 1 already there, 1 skipped" in done.stderr
        migrate(source, target, "--replace", "--delete", "--match", "[ho]*")
        assert {own, HITS} < set(listed(theirs))
        assert "template\town:*\tonly" in migrate(source, target, "--verify", code=1).stdout
        migrate(source, target, "--delete")
        migrate(source, target, "--verify")


def test_migrate_names_those_that_the_target_cannot_hold():
    with served() as (source, call), engine("valkey", options=None) as target:
        set_templates(call, SEEN)
        call("SET", "text", "1")
        done = migrate(source, url(target.port), code=1)
        assert done.stdout.startswith("template\tseen:*\tthe target cannot hold templates")
        assert target.say("GET text") == b"1"


def test_migrate_reaches_every_node_of_a_cluster_and_comes_back():
    with served() as (source, call), cluster() as nodes:
        set_templates(call, SEEN, HITS)
        set_templates(nodes[1].call, SEEN)
        migrate(source, url(nodes[0].port))
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            primary.wait_for(replica)
            assert listed(primary.call) == listed(replica.call) == [HITS, SEEN]
        # The key's slot is 3300, on the first node.
        nodes[0].say("BF.ADD seen:{b} x")
        nodes[0].wait_for(nodes[3])
        nodes[3].say("READONLY")
        assert contents(nodes[3].call) == contents(nodes[0].call)

        call("SKETCH.TEMPLATE", "DEL", "seen:*")
        set_templates(nodes[2].call, "hits:[a-z]* THETA.RESERVE")
        assert "differ in their template for hits:" in nigh("keys", url(nodes[0].port)).stderr
        done = migrate(url(nodes[0].port), source, code=1)
        assert "the source's nodes have different templates" in done.stdout
        assert listed(call) == [HITS, SEEN]
