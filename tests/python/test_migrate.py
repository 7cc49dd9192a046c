"""migrate, keys, push and pull with Valkey and Redis. `crates/nigh-cli/tests/remote` has more."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import kinds
import pytest
from engines import (
    HOSTS,
    cluster,
    cluster_client,
    cluster_of_one,
    engine,
    is_settled,
    plain_client,
    replica_of,
)
from migrations import migrate, nigh, totals, url
from servers import free_port, nigh_server, program, wait_until

DEADLINE = 4_102_444_800_123
# Each goes in chunks, by another pair of commands. No hash tag can hold the name of the last.
LARGE = {
    "large-bf": ("BF.RESERVE @ 0.01 14000000", "BF.MADD @ a b"),
    "{large}cf": ("CF.RESERVE @ 20000000", "CF.ADD @ a"),
    "large}cms": ("CMS.INITBYDIM @ 1100000 2 LAYOUT NATIVE", "CMS.INCRBY @ a 3"),
}
# The ACL rules that docs/scaling.md gives.
READER = "~* +@read +@connection +info"
WRITER = f"{READER} +@write +@transaction"


def fill(call):
    """Gives the number of keys."""
    kinds.create(call)
    kinds.add(call, 1)
    for key, commands in LARGE.items():
        for command in commands:
            call(*command.replace("@", key).split())
    call("SET", "text", "words " * 100)
    call("SADD", "numbers", 1, 2, 3)
    call("SADD", "names", "a", "b", 3)
    for key in ["text", "bf-native", "large-bf"]:
        call("PEXPIREAT", key, DEADLINE)
    return len(kinds.KINDS) + len(LARGE) + 3


def contents(call):
    return {
        "answers": kinds.answers(call),
        "states": kinds.states(call),
        "large": [call("SKETCH.EXPORT", key) for key in LARGE],
        "text": call("GET", "text"),
        "sets": [sorted(call("SMEMBERS", key)) for key in ["numbers", "names"]],
        "expiries": [call("PEXPIRETIME", key) for key in ["text", *kinds.KINDS, *LARGE]],
    }


@pytest.fixture
def serve():
    """Starts a `nigh serve` for each call, and gives its URL and a function that runs commands."""
    with ExitStack() as stack:

        def start():
            port = stack.enter_context(nigh_server("--in-memory"))
            return url(port), stack.enter_context(plain_client(port)).execute_command

        yield start


@pytest.fixture(scope="module")
def formed_cluster():
    with cluster() as nodes:
        yield nodes


@pytest.fixture
def nodes(formed_cluster):
    for primary in formed_cluster[:3]:
        primary.say("FLUSHALL")
    return formed_cluster


def test_every_kind_goes_into_a_cluster_and_back(serve, nodes):
    (start, first), (end, last) = serve(), serve()
    keys, expected = fill(first), contents(first)

    assert migrate(start, url(nodes[0].port)).stderr.endswith(totals(copied=keys))
    sizes = [primary.say("DBSIZE") for primary in nodes[:3]]
    assert sum(sizes) == keys and all(sizes)
    with cluster_client(nodes[0]) as call:
        assert contents(call) == expected
    for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
        primary.wait_for(replica)
        assert replica.say("DEBUG DIGEST") == primary.say("DEBUG DIGEST")
    # Any node names the cluster, a replica too.
    assert migrate(start, url(nodes[4].port)).stderr.endswith(totals(there=keys))

    assert migrate(url(nodes[5].port), end).stderr.endswith(totals(copied=keys))
    assert contents(last) == expected


def test_a_cluster_is_merged_into_checked_and_cleared(serve, nodes):
    (source, call), target = serve(), url(nodes[0].port)
    adds = ["PFADD pf", "DISTINCT.ADD distinct", "THETA.ADD theta", "SADD set", "BF.MADD bf"]
    adds += ["BF.MADD large}bf", "BF.MADD grown"]
    with cluster_client(nodes[0]) as theirs:
        for side, own in [(call, "ours"), (theirs, "theirs")]:
            side("BF.RESERVE", "large}bf", 0.01, 14_000_000)
            side("BF.MADD", "grown", *range(200))
            for add in adds:
                side(*add.split(), own)
        assert "0 copied, 7 merged" in migrate(source, target, "--merge").stderr
        migrate(source, target, "--merge", "--verify")
        counts = ["PFCOUNT pf", "DISTINCT.COUNT distinct", "THETA.COUNT theta", "SCARD set"]
        assert [theirs(*count.split()) for count in counts] == [2] * 4
        for key in ["bf", "large}bf", "grown"]:
            assert theirs("BF.MEXISTS", key, "ours", "theirs") == [1, 1]
        assert sum(primary.say("DBSIZE") for primary in nodes[:3]) == len(adds)
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            primary.wait_for(replica)
            assert replica.say("DEBUG DIGEST") == primary.say("DEBUG DIGEST")

        # No run brings a list, so none removes one.
        theirs("RPUSH", "list", "a")
        call("FLUSHALL")
        assert len(migrate(source, target, "--verify", code=1).stdout.splitlines()) == len(adds)
        assert "7 deleted" in migrate(source, target, "--delete").stderr
        assert [key for primary in nodes[:3] for key in primary.say("KEYS *")] == [b"list"]


def test_keys_lists_the_same_on_every_host(serve, nodes):
    def listing(place):
        rows = json.loads(nigh("keys", "--json", place).stdout)
        errors = [row["error"] or 0 for row in rows]
        assert errors == sorted(errors, reverse=True)
        return {row["key"]: (row["kind"], row["layout"], row["items"]) for row in rows}

    source, call = serve()
    kinds.create(call)
    call("SET", "text", "words")
    expected = listing(source)
    assert expected.keys() == kinds.KINDS.keys()
    with engine("redis") as redis, engine("valkey", options=None) as bare:
        redis.say("RPUSH list a")
        redis.say(f"ACL SETUSER reader on >word {READER}")
        for place in (url(redis.port), url(nodes[4].port)):
            migrate(source, place)
        assert listing(url(redis.port, "reader:word@")) == listing(url(nodes[4].port)) == expected
        assert "the nigh module" in nigh("keys", url(bare.port), code=2).stderr


@pytest.mark.parametrize("host", HOSTS)
def test_the_modules_settings_are_compared(serve, host):
    with engine(host, "--nigh.cf-bucket-size", 4) as node:
        warning, _ = migrate(url(node.port), serve()[0]).stderr.splitlines()
    assert "cf-bucket-size is 4 on the source and 2 on the target" in warning


def test_a_cluster_has_only_database_0(serve, nodes):
    source, call = serve()
    call("SELECT", 3)
    call("BF.ADD", "key", "a")
    target = url(nodes[0].port)
    assert "3\tkey\tthe target is a cluster, and has no database 3" in (
        migrate(source, target, code=1).stdout
    )
    assert migrate(f"{source}/3", f"{target}/0").stderr.endswith(totals(copied=1))
    assert "the same server" in migrate(target, url(nodes[1].port), code=2).stderr


def test_a_slot_that_is_moving_takes_keys_but_is_no_complete_source(serve, nodes):
    (source, call), (giver, taker) = serve(), nodes[:2]
    keys = len(kinds.KINDS) + 1
    kinds.create(call, "{b}")
    call("BF.INSERT", "{b}large", "CAPACITY", 14_000_000, "ITEMS", "a")
    slot = giver.say("CLUSTER KEYSLOT b")
    taker.call("CLUSTER", "SETSLOT", slot, "IMPORTING", giver.id(), "TIMEOUT", 60_000)
    giver.call("CLUSTER", "SETSLOT", slot, "MIGRATING", taker.id(), "TIMEOUT", 60_000)
    assert "slots were moving" in migrate(url(giver.port), serve()[0], code=2).stderr

    # The large key is loaded meanwhile, and renamed once the slot has moved.
    with ThreadPoolExecutor() as background:
        run = background.submit(migrate, source, url(giver.port))
        wait_until(lambda: run.done() or taker.say("DBSIZE") == keys, "the keys have arrived")
        for node in (taker, giver):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", taker.id(), "TIMEOUT", 60_000)
    wait_until(lambda: is_settled(nodes), "the nodes agree")
    assert run.result().stderr.endswith(totals(copied=keys))
    assert kinds.answers(taker.call, "{b}") == kinds.answers(call, "{b}")
    assert taker.say("BF.EXISTS {b}large a") == 1


def test_push_and_pull_find_the_node_of_a_key(serve, nodes, tmp_path):
    (source, call), file = serve(), tmp_path / "sketch.nigh"
    kinds.create(call)
    for key in kinds.KINDS:
        file.write_bytes(call("SKETCH.EXPORT", key))
        nigh("push", file, url(nodes[0].port), key)
        nigh("pull", url(nodes[1].port), key, file)
        nigh("push", file, source, f"back:{key}")
    assert kinds.answers(call, "back:") == kinds.answers(call)
    assert kinds.states(call, "back:") == kinds.states(call)


def test_redis_and_valkey_take_each_others_keys_from_a_user_who_may_only_read():
    with engine("redis") as redis, engine("valkey") as valkey:
        keys, expected = fill(redis.call), contents(redis.call)
        redis.say("RPUSH list a")
        for node in (redis, valkey):
            node.say(f"ACL SETUSER reader on >word {READER}")
            node.say(f"ACL SETUSER writer on >word {WRITER}")

        done = migrate(url(redis.port, "reader:word@"), url(valkey.port, "writer:word@"), code=1)
        assert done.stdout == "0\tlist\tits type is list: only sketches, strings and sets move\n"
        assert done.stderr.endswith(totals(copied=keys, skipped=1))
        assert contents(valkey.call) == expected

        redis.say("FLUSHALL")
        migrate(url(valkey.port, "reader:word@"), url(redis.port, "writer:word@"))
        assert contents(redis.call) == expected


def test_a_host_without_the_module_takes_only_its_own_types(serve):
    source, call = serve()
    kinds.create(call)
    with engine("valkey", options=None) as bare, replica_of(bare) as replica:
        done = migrate(source, url(bare.port), code=1)
        assert done.stderr.endswith(totals(copied=1, skipped=len(kinds.KINDS) - 1))
        assert "0\tbf-redis\tthe target has no module for the type MBbloom--" in done.stdout
        assert bare.say("PFCOUNT pf") == call("PFCOUNT", "pf")
        assert "name its primary" in migrate(source, url(replica.port), code=2).stderr


def certificate(folder, name, *flags):
    """Gives the paths of a new certificate and its key."""
    files = folder / f"{name}.pem", folder / f"{name}.key"
    command = [program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}", *flags]
    command += ["-newkey", "rsa:2048", "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, capture_output=True, check=True)
    return files


def test_a_cluster_that_wants_a_client_certificate_and_a_user(serve, tmp_path):
    ca, ca_key = certificate(tmp_path, "ca")
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"]
    cert, key = certificate(tmp_path, "node", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    port, (start, first), (end, last) = free_port(), serve(), serve()
    tls = ["--tls-port", port, "--tls-ca-cert-file", ca]
    tls += ["--tls-cert-file", cert, "--tls-key-file", key]
    kinds.create(first)

    def identity(side):
        return [f"--{side}-tls-ca", ca, f"--{side}-tls-cert", cert, f"--{side}-tls-key", key]

    with cluster_of_one("valkey", *tls) as node:
        node.say(f"ACL SETUSER reader on >word {READER} +cluster|slots +cluster|nodes")
        node.say(f"ACL SETUSER writer on >word {WRITER} +cluster|slots")
        reader, writer = (f"rediss://{user}:word@127.0.0.1:{port}" for user in ["reader", "writer"])
        assert "--to-tls-cert" in migrate(start, writer, "--to-tls-ca", ca, code=2).stderr
        migrate(start, writer, *identity("to"))
        migrate(reader, end, *identity("from"))
    assert kinds.states(last) == kinds.states(first)


def test_a_replica_is_no_source_before_its_first_sync(serve):
    target, _ = serve()
    with engine("valkey") as primary, engine("valkey") as replica:
        primary.say("SET key 1")
        primary.say("CONFIG SET repl-diskless-sync-delay 600")
        replica.call("REPLICAOF", "127.0.0.1", primary.port)
        assert "has not finished its sync" in migrate(url(replica.port), target, code=2).stderr
        primary.say("CONFIG SET repl-diskless-sync-delay 0")
        wait_until(replica.is_synced_replica, "the replica is in sync")
        primary.process.kill()
        wait_until(lambda: not replica.is_synced_replica(), "the link is down")
        report = migrate(url(replica.port), target).stderr
        assert "has lost its primary" in report and report.endswith(totals(copied=1))


def test_certificates_that_name_a_host_or_are_an_authoritys(serve, tmp_path):
    source, call = serve()
    call("SET", "key", 1)
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=DNS:localhost"]

    def attempt(host, flags, code):
        (cert, key), port = certificate(tmp_path, "localhost", *flags), free_port()
        tls = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key]
        tls += ["--tls-auth-clients", "no", "--cluster-announce-ip", "127.0.0.1"]
        with cluster_of_one("valkey", *tls):
            return migrate(source, f"rediss://{host}:{port}", "--to-tls-ca", cert, code=code).stderr

    assert attempt("localhost", leaf, 0).endswith(totals(copied=1))
    assert "put a name that it has in the URL" in attempt("127.0.0.1", leaf, 2)
    assert " ".join(leaf) in attempt("localhost", [], 2)
