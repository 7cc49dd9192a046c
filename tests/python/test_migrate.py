"""migrate, keys, push and pull with Valkey and Redis. `crates/nigh-cli/tests/remote` has more."""

import json
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import kinds
import pytest
import redis as redis_py
from engines import (
    HOSTS,
    SLOTS,
    Engine,
    cluster,
    cluster_client,
    cluster_of_one,
    engine,
    is_settled,
    plain_client,
    replica_of,
)
from migrations import migrate, nigh, totals, url
from servers import built, free_port, nigh_server, program, running, wait_until

DEADLINE = 4_102_444_800_123
# Each goes in chunks, by another pair of commands. No hash tag can hold the name of the last.
LARGE = {
    "large-bf": ("BF.RESERVE @ 0.01 14000000", "BF.MADD @ a b"),
    "{large}cf": ("CF.RESERVE @ 20000000", "CF.ADD @ a"),
    "large}cms": ("CMS.INITBYDIM @ 1100000 2 LAYOUT NATIVE", "CMS.INCRBY @ a 3"),
}
# The ACL rules that docs/migrate.md gives.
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
        call("PFADD", "new", "a")
        assert "7 deleted" in migrate(source, target, "--delete").stderr
        assert {key for primary in nodes[:3] for key in primary.say("KEYS *")} == {b"list", b"new"}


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


@contextmanager
def cluster_on_one_port(host):
    """Yields three primaries without the module, each on its own loopback address."""
    port, bus_port, nodes = free_port(), free_port(), []
    with ExitStack() as stack:
        for index in range(3):
            ip = f"127.0.0.{index + 1}"
            command = [program(f"{host}-server"), "--port", port, "--cluster-port", bus_port]
            command += ["--bind", ip, "--bind-source-addr", ip, "--cluster-announce-ip", ip]
            process = stack.enter_context(running([*command, "--cluster-enabled", "yes"]))
            client = stack.enter_context(redis_py.Redis(ip, port, protocol=2))
            client.response_callbacks.clear()
            node = Engine(host, port, process, client)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.call("CLUSTER", "ADDSLOTSRANGE", SLOTS * index // 3, SLOTS * (index + 1) // 3 - 1)
            for earlier in nodes:
                earlier.call("CLUSTER", "MEET", ip, port, bus_port)
            nodes.append(node)
        wait_until(lambda: is_settled(nodes), "the cluster has formed")
        yield nodes


@pytest.mark.parametrize("host", HOSTS)
def test_nodes_that_share_a_port_are_told_apart_or_refused(serve, host):
    with cluster_on_one_port(host) as nodes:
        # These tags are on the first, the second and the third node.
        for node, tag in zip(nodes, "bca", strict=True):
            node.say(f"SET {{{tag}}} 1")
            node.say(f"ACL SETUSER reader on >word {READER} +cluster|slots +cluster|nodes")
            node.say(f"ACL SETUSER least on >word {READER} +cluster|slots")
            node.say("CONFIG SET cluster-preferred-endpoint-type hostname")
        seed, (target, call) = nodes[0], serve()
        assert {shard[2][0] for shard in seed.say("CLUSTER SLOTS")} == {b"?"}
        assert migrate(url(seed.port), target).stderr.endswith(totals(copied=3))
        call("SET", "{a}new", 1)
        migrate(target, url(seed.port))
        assert nodes[2].say("GET {a}new") == b"1"

        # A redirection names no host either, so a key waits for its slot to arrive.
        (giver, taker), slot = nodes[1:], seed.say("CLUSTER KEYSLOT z")
        assert giver.call("CLUSTER", "COUNTKEYSINSLOT", slot) == 0
        taker.call("CLUSTER", "SETSLOT", slot, "IMPORTING", giver.id())
        giver.call("CLUSTER", "SETSLOT", slot, "MIGRATING", taker.id())
        call("SET", "z", 1)
        with ThreadPoolExecutor() as background:
            run = background.submit(migrate, target, url(seed.port))
            wait_until(lambda: "errorstat_ASK" in giver.info("errorstats"), "it is redirected")
            for node in (taker, giver, seed):
                node.call("CLUSTER", "SETSLOT", slot, "NODE", taker.id())
        assert run.result().stderr.endswith(totals(copied=1, there=4))
        assert taker.say("GET z") == b"1"

        seed.say("CONFIG SET cluster-preferred-endpoint-type unknown-endpoint")
        for flags in [[], ["--verify"], ["--delete"]]:
            assert "of several nodes" in migrate(url(seed.port), target, *flags, code=2).stderr

        # The second node's name leads to the first.
        seed.say("CONFIG SET cluster-preferred-endpoint-type hostname")
        nodes[1].say("CONFIG SET cluster-announce-hostname localhost")
        wait_until(lambda: b"localhost" in seed.say("CLUSTER NODES"), "the name is known")
        for login, cause in [
            ("", "another node answers"),
            ("reader:word@", "another node answers"),
            ("least:word@", "one node answers at the addresses of several"),
        ]:
            assert cause in migrate(url(seed.port, login), target, "--delete", code=2).stderr
        assert call("DBSIZE") == 5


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


def version_1(certificate):
    """The same certificate without its version and extensions, and so with a wrong signature."""

    def parts(der):
        while der:
            size = der[1] & 0x7F if der[1] & 0x80 else 0
            end = 2 + size + (int.from_bytes(der[2 : 2 + size], "big") if size else der[1])
            yield der[:end], der[2 + size : end]
            der = der[end:]

    def sequence(fields):
        body = b"".join(fields)
        return b"\x30\x82" + len(body).to_bytes(2, "big") + body

    [(_, body)] = parts(ssl.PEM_cert_to_DER_cert(certificate.read_text()))
    (_, signed), *signature = parts(body)
    fields = sequence(field for field, _ in parts(signed) if field[0] not in (0xA0, 0xA3))
    old = certificate.with_suffix(".v1")
    old.write_text(ssl.DER_cert_to_PEM_cert(sequence([fields, *(whole for whole, _ in signature)])))
    return old


def test_a_version_1_certificate_is_named_with_the_cure(tmp_path):
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    (good, key), port = certificate(tmp_path, "node", *leaf), free_port()
    old, advice = version_1(good), "is X.509 version 1, and only version 3 is accepted: issue it"
    pull = ["pull", "--tls-ca", good, f"rediss://127.0.0.1:{port}", "key", tmp_path / "file"]

    tls = ["--tls-port", port, "--tls-cert-file", old, "--tls-key-file", key]
    with engine("valkey", *tls, "--tls-auth-clients", "no"):
        assert f"its certificate {advice}" in nigh(*pull, code=2).stderr
    own = nigh(*pull, "--tls-cert", old, "--tls-key", key, code=2)
    assert f"the certificate in {old} {advice}" in own.stderr
    serve = ["serve", "--in-memory", "--port", port, "--tls-key", key, "--tls-cert"]
    assert f"{old} for TLS: it {advice}" in nigh(*serve, old, code=2).stderr

    with running(
        [built("NIGH_BIN"), *serve, good, "--tls-client-ca", good], cwd=tmp_path
    ) as server:
        log = Path(f"/proc/{server.pid}/fd/2")
        command = [program("valkey-cli"), "-p", str(port), "--tls", "--cacert", good]
        subprocess.run([*command, "--cert", old, "--key", key, "PING"], timeout=60, check=False)
        wait_until(lambda: advice in log.read_text(), "the server has logged the cause")
