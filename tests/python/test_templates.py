"""What templates do, which is the same in `nigh serve`, Valkey and Redis."""

import time

import kinds
import pytest
from engines import HOSTS, any_server, plain_client
from redis.exceptions import OutOfMemoryError, ResponseError
from servers import wait_until

RESERVED = {name: kind for name, kind in kinds.KINDS.items() if name not in ("pf", "bloomier")}


@pytest.fixture(scope="module", params=["nigh", *HOSTS])
def connection(request):
    with any_server(request.param) as port, plain_client(port) as client:
        yield client


@pytest.fixture
def say(connection):
    def say(command, *more):
        return connection.execute_command(*command.split(), *more)

    yield say
    say("SELECT 0")
    say("CONFIG SET maxmemory 0")
    say("FLUSHALL")
    for pattern, *_ in say("SKETCH.TEMPLATE LIST"):
        say("SKETCH.TEMPLATE DEL", pattern)


def test_every_kind_is_made_as_its_reserve_makes_it_and_by_no_other_family(say, connection):
    call = connection.execute_command
    for name, kind in RESERVED.items():
        say(f"SKETCH.TEMPLATE SET {name}:* {kind.create.replace('@', '')}")
        call(*kinds.words(kind.create, name, []))
        add, ask = (
            lambda key, command=command: call(*kinds.words(command, key, range(30)))
            for command in (kind.add, kind.ask)
        )
        if not kind.ask.startswith("SKETCH."):
            assert ask(f"{name}:1") == ask(name), name
        for other in RESERVED.values():
            if other.add.split(".")[0] != kind.add.split(".")[0]:
                with pytest.raises(ResponseError, match=f"WRONGTYPE.*template '{name}"):
                    call(*kinds.words(other.add, f"{name}:1", range(3)))
        assert say(f"EXISTS {name}:1") == 0
        assert add(f"{name}:1") == add(name), name
        assert ask(f"{name}:1") == ask(name), name
        assert say(f"TTL {name}:1") == -1
        if "window" not in name:
            assert say(f"SKETCH.EXPORT {name}:1") == say(f"SKETCH.EXPORT {name}"), name


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("k BF.RESERVE 2 100", "error rate must be in the range"),
        ("k BF.RESERVE key 0.01 100", "bad error rate"),
        ("k BF.RESERVE 0.01", "wrong number of arguments for 'bf.reserve'"),
        ("k BF.RESERVE 0.01 100 WINDOW 1h PANES 1", "panes"),
        ("k CF.RESERVE 100 WINDOW 1h", "cannot have a window"),
        ("k BF.RESERVE 0.01 100 IDLE 1h", "IDLE comes before"),
        ("k IDLE 10 BF.RESERVE 0.01 100", "a span is"),
        ("k IDLE 1M BF.RESERVE 0.01 100", "minutes or months"),
        ("k BF.RESERVE 0.01 100 WINDOW 1M", "minutes or months"),
        ("k TDIGEST.CREATE WINDOW 1M", "minutes or months"),
        ("k RATE.RESERVE 1000 1M 100", "minutes or months"),
        ("k IDLE 0s BF.RESERVE 0.01 100", "a span must"),
        ("k IDLE 1h", "wrong number of arguments"),
        ("k BF.ADD a", "cannot have 'BF.ADD'.*BF.RESERVE"),
        ("k FLUSHALL", "cannot have 'FLUSHALL'"),
        ("k CMS.INITBYDIM 4000000000 70 LAYOUT REDIS", "memory"),
        ("k" * 129 + " TDIGEST.CREATE", "at most 128 bytes"),
        ("k THETA.RESERVE 0." + "1" * 400, "at most 384 bytes"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_one_is_refused_and_leaves_the_old(say, words, complaint):
    say("SKETCH.TEMPLATE SET k THETA.RESERVE")
    with pytest.raises(ResponseError, match=complaint):
        say(f"SKETCH.TEMPLATE SET {words}")
    assert say("SKETCH.TEMPLATE LIST") == [[b"k", b"THETA.RESERVE"]]
    assert say("DBSIZE") == 0


def test_trying_a_large_one_touches_no_memory(say):
    def peak():
        info = dict(line.split(b":", 1) for line in say("INFO").splitlines() if b":" in line)
        with open(f"/proc/{int(info[b'process_id'])}/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))

    before = peak()
    for reserve in [
        *(f"BF.RESERVE 0.01 200000000 LAYOUT {layout}" for layout in kinds.LAYOUTS),
        *(f"CF.RESERVE 200000000 LAYOUT {layout}" for layout in kinds.LAYOUTS),
        *(f"CMS.INITBYDIM 10000000 4 LAYOUT {layout}" for layout in kinds.LAYOUTS),
        "CBF.RESERVE 0.01 50000000",
        "BF.RESERVE 0.01 50000000 WINDOW 1h",
        "CMS.INITBYDIM 1000000 4 WINDOW 1h",
    ]:
        say(f"SKETCH.TEMPLATE SET k {reserve}")
        assert peak() - before < 20 << 20, reserve


def test_the_most_specific_pattern_wins_whatever_the_order(say):
    patterns = ["a:b:c", "a:[bx]:*", "a:b:*", "a:?:*", "*:c", "a:*", "*"]
    for order in (patterns, patterns[::-1]):
        for pattern in order:
            say("SKETCH.TEMPLATE DEL", pattern)
            say(f"SKETCH.TEMPLATE SET {pattern} TOPK.RESERVE {patterns.index(pattern) + 1}")
        assert [words[0].decode() for words in say("SKETCH.TEMPLATE LIST")] == patterns
        for key, k in [("a:b:c", 1), ("a:b:d", 2), ("a:y:d", 4), ("a:c", 5), ("a:d", 6), ("z", 7)]:
            say(f"TOPK.ADD {key} item")
            assert say(f"TOPK.INFO {key}")[1] == k, key
        say("FLUSHALL")


def test_their_number_is_limited(say):
    for number in range(256):
        say(f"SKETCH.TEMPLATE SET {number}:* THETA.RESERVE")
    with pytest.raises(ResponseError, match="at most 256"):
        say("SKETCH.TEMPLATE SET more THETA.RESERVE")
    say("SKETCH.TEMPLATE SET 7:* THETA.RESERVE 16")
    assert [say("SKETCH.TEMPLATE DEL 7:*") for _ in range(2)] == [1, 0]
    say("SKETCH.TEMPLATE SET more THETA.RESERVE")


def test_only_a_write_that_succeeds_creates_a_key(say):
    say("SKETCH.TEMPLATE SET td IDLE 1h TDIGEST.CREATE WINDOW 1h")
    say("SKETCH.TEMPLATE SET cf CF.RESERVE 100")
    say("TDIGEST.CREATE plain")
    for command in [
        "TDIGEST.ADD td 1 nonsense",
        "TDIGEST.MERGE td 1 plain",
        "WINDOW.WRITE td AT 1 BF.ADD a",
        "WINDOW.ADVANCE td 1",
        "CF.INSERT cf NOCREATE ITEMS a",
        "CF.DEL cf a",
        *(f"{read} td" for read in ["TDIGEST.INFO", "SKETCH.INFO", "SKETCH.EXPORT"]),
        "CF.SCANDUMP cf 0",
    ]:
        with pytest.raises(ResponseError):
            say(command)
    assert say("WINDOW.READ td LAST 1m TDIGEST.QUANTILE 0.5") == [b"nan"]
    assert say("EXISTS td cf") == 0
    say(f"WINDOW.WRITE td AT {time.time_ns() // 10**6} TDIGEST.ADD 7")
    assert (say("TDIGEST.MAX td"), say("CF.INSERT cf ITEMS NOCREATE")) == (b"7", [1])


def test_a_merge_finds_its_destination_reserved_and_a_reserve_makes_its_own(say):
    say("SKETCH.TEMPLATE SET sum:* IDLE 1h CMS.INITBYDIM 10 2")
    say("CMS.INCRBY sum:a x 2")
    say("CMS.MERGE sum:b 2 sum:a sum:a")
    assert say("CMS.QUERY sum:b x") == [4] and say("TTL sum:b") > 3500
    say("BF.RESERVE sum:own 0.01 77")
    say("SKETCH.IMPORT sum:copy", say("SKETCH.EXPORT sum:own"))
    say("PFADD sum:pf a")
    for key in ["sum:own", "sum:copy"]:
        say(f"BF.ADD {key} a")
        assert (say(f"BF.INFO {key} CAPACITY"), say(f"TTL {key}")) == ([77], -1)
    assert (say("TYPE sum:pf"), say("TTL sum:pf")) == (b"string", -1)


@pytest.mark.parametrize("window", ["", "WINDOW 1h"])
@pytest.mark.parametrize(
    ("reserve", "add", "ask", "answer"),
    [
        ("TDIGEST.CREATE", "TDIGEST.ADD @ 7", "TDIGEST.RANK @ 9", [1]),
        ("CMS.INITBYDIM 10 2", "CMS.INCRBY @ x 3", "CMS.QUERY @ x", [3]),
        ("TOPK.RESERVE 2 LAYOUT NATIVE", "TOPK.ADD @ x", "TOPK.LIST @", [b"x"]),
    ],
)
def test_a_merge_takes_a_quiet_source_as_empty(say, reserve, add, ask, answer, window):
    say(f"SKETCH.TEMPLATE SET k:* IDLE 2h {reserve} {window}")
    say(add.replace("@", "k:busy"))
    say(reserve.replace(" ", " own ", 1) + ("" if " " in reserve else " own") + f" {window}")
    merge = reserve.split(".")[0] + ".MERGE"
    for key in ["k:sum", "own"]:
        say(f"{merge} {key} 3 k:quiet k:busy k:idle")
        assert say(ask.replace("@", key)) == answer
    with pytest.raises(ResponseError, match="does not exist"):
        say(f"{merge} k:none 2 k:quiet mistyped")
    assert say("EXISTS k:quiet k:idle k:none") == 0 and say("TTL k:sum") > 7000


def test_a_look_at_a_limiter_neither_creates_nor_keeps_it(say):
    say("SKETCH.TEMPLATE SET k IDLE 1h RATE.RESERVE 5 1m 10")
    assert (say("RATE.TAKE k ann COST 0"), say("EXISTS k")) == ([1, 5, 0], 0)
    say("RATE.TAKE k ann")
    say("EXPIRE k 100")
    assert say("RATE.TAKE k bob COST 0") == [1, 5, 0] and say("TTL k") <= 100


def test_an_idle_limiter_stays_until_its_clients_have_refilled(say):
    say("SKETCH.TEMPLATE SET k IDLE 1s RATE.RESERVE 2 1h 10 BURST 6")
    for _ in range(2):
        say("RATE.TAKE k ann")
        assert 3 * 3600 <= say("TTL k") <= 3.03 * 3600
        say("EXPIRE k 100")


def test_the_server_makes_no_string_where_a_template_asks_for_a_distinct_counter(client):
    client.execute_command("SKETCH.TEMPLATE SET users:* DISTINCT.RESERVE 0.01 WINDOW 1h")
    for write in ["PFADD users:a ann", "PFMERGE users:a other"]:
        with pytest.raises(ResponseError, match="WRONGTYPE.*DISTINCT.RESERVE"):
            client.execute_command(write)
    assert (client.dbsize(), client.pfadd("other", "ann")) == (0, 1)


def test_a_local_summary_is_merged_into_the_window_that_a_template_makes(say):
    say("SKETCH.TEMPLATE SET lat:* IDLE 2h TDIGEST.CREATE WINDOW 1h")
    say("TDIGEST.CREATE local")
    say("TDIGEST.ADD local 1 2 3")
    for _ in range(2):
        say("SKETCH.IMPORT lat:a", say("SKETCH.EXPORT local"), "MERGE")
    assert say("WINDOW.READ lat:a LAST 10m TDIGEST.RANK 9") == [6] and say("TTL lat:a") > 7000


def test_they_serve_every_database_and_outlast_a_flush(say):
    say("MULTI")
    say("SKETCH.TEMPLATE SET k TOPK.RESERVE 3")
    say("FLUSHALL")
    say("SELECT 5")
    say("TOPK.ADD k a")
    assert say("EXEC")[-1] == [None]
    assert say("TOPK.LIST k") == [b"a"]


def test_a_write_puts_off_an_expiry_and_never_shortens_or_adds_one(say):
    say("SKETCH.TEMPLATE SET k IDLE 1000s BF.RESERVE 0.01 100")
    say("SKETCH.TEMPLATE SET other IDLE 100d BF.RESERVE 0.01 100")
    say("BF.ADD k a")
    assert 950 < say("TTL k") <= 1010
    say("EXPIRE k 100")
    say("BF.EXISTS k a")
    assert say("TTL k") <= 100
    assert say("BF.ADD k a") == 0
    assert 950 < say("TTL k") <= 1010
    say("EXPIRE k 5000")
    own = say("PEXPIRETIME k")
    say("BF.ADD k b")
    assert say("PEXPIRETIME k") == own
    say("PERSIST k")
    say("BF.ADD k c")
    assert say("TTL k") == -1


def test_an_idle_key_goes_and_comes_back_as_the_template_says(say):
    say("SKETCH.TEMPLATE SET k IDLE 30ms BF.RESERVE 0.000001 777 WINDOW 24h")
    for _ in range(2):
        say("MULTI")
        say("BF.ADD k a")
        say("BF.INFO k CAPACITY")
        assert say("EXEC") == [1, [777]]
        wait_until(lambda: say("DBSIZE") == 0, "the key is reclaimed")


def test_without_memory_no_key_is_made_and_a_template_can_be_removed(say):
    say("SKETCH.TEMPLATE SET k BF.RESERVE 0.01 100000000")
    say("CONFIG SET maxmemory 50mb")
    with pytest.raises(OutOfMemoryError):
        say("BF.ADD k a")
    say("CONFIG SET maxmemory 1")
    assert (say("EXISTS k"), say("SKETCH.TEMPLATE DEL k")) == (0, 1)
