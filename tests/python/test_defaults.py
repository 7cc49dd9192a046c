"""An unchanged Redis program gets right answers from every host, with no flag and no option."""

import numpy as np
import pytest
import redis
from engines import HOSTS, OTHER_SETTINGS, any_server, engine, replica_of

BATCH = 20_000
SIGMAS = 4


@pytest.fixture(scope="module", params=["nigh", *HOSTS])
def host(request):
    with any_server(request.param) as port, redis.Redis(port=port, socket_timeout=60) as client:
        yield client


@pytest.fixture
def client(host):
    host.flushall()
    return host


def send(client, command, items):
    """The replies for all items, which go in batches."""
    items, replies = list(items), []
    for start in range(0, len(items), BATCH):
        reply = client.execute_command(*command.split(), *items[start : start + BATCH])
        replies += reply if isinstance(reply, list) else []
    return replies


def assert_within(client, command, error, probes):
    found, allowed = sum(send(client, command, range(-probes, 0))), error * probes
    assert found <= allowed + SIGMAS * allowed**0.5 + 1


@pytest.mark.parametrize(
    ("k", "exponent", "universe", "events"),
    [(10, 0.8, 100_000, 1_000_000), (1, 1.0, 1000, 10_000), (100, 1.1, 1_000_000, 300_000)],
)
def test_a_top_k_finds_its_list(client, k, exponent, universe, events):
    weights = np.arange(1, universe + 1) ** -exponent
    stream = np.random.default_rng(1).choice(universe, events, p=weights / weights.sum())
    counts = np.bincount(stream)
    client.execute_command("TOPK.RESERVE", "k", k)
    send(client, "TOPK.ADD k", stream.tolist())
    listed = client.topk().list("k", withcount=True)
    items, estimates = np.array(listed[::2], dtype=int), np.array(listed[1::2])
    assert (counts[items] >= np.sort(counts)[-k]).sum() >= 0.98 * k
    assert np.allclose(estimates[:10], counts[items[:10]], rtol=0.01)


@pytest.mark.parametrize("items", [1000, 40_000, 300_000])
def test_a_cuckoo_filter_that_an_add_creates_takes_every_item_within_its_error(client, items):
    assert client.cf().add("k", "first")
    assert set(send(client, "CF.INSERT k ITEMS", range(items))) == {1}
    assert all(send(client, "CF.MEXISTS k", range(items)))
    assert_within(client, "CF.MEXISTS k", 0.01, 50_000)


def test_a_cuckoo_filter_takes_many_copies_and_gives_them_back(client):
    with client.pipeline(transaction=False) as pipeline:
        for _ in range(100):
            pipeline.execute_command("CF.ADD", "k", "again")
        assert all(pipeline.execute())
    for left in range(100, 0, -1):
        assert (client.cf().count("k", "again"), client.cf().exists("k", "again")) == (left, 1)
        assert client.cf().delete("k", "again")
    assert not client.cf().exists("k", "again")


@pytest.mark.parametrize(
    ("error", "capacity", "items"),
    [(1e-6, 10, 10), (1e-6, 100, 100), (1e-4, 10, 3000), (1e-3, 20, 20), (0.01, 2, 500)],
)
def test_a_bloom_filter_meets_its_error(client, error, capacity, items):
    client.bf().reserve("k", error, capacity)
    send(client, "BF.MADD k", range(items))
    assert all(send(client, "BF.MEXISTS k", range(items)))
    assert_within(client, "BF.MEXISTS k", 1.2 * error, 100_000)


def test_usual_bloom_filters_have_the_bytes_of_redis(client):
    client.execute_command("BF.RESERVE", "chosen", 0.01, 1_000_000, "LAYOUT", "REDIS")
    client.bf().reserve("k", 0.01, 1_000_000)
    for key in ["k", "chosen"]:
        send(client, f"BF.MADD {key}", (f"user{number}" for number in range(1_000_000)))
    info = client.bf().info("k")
    assert (info.size, info.insertedNum) == (1_378_568, 999_258)
    assert client.dump("k") == client.dump("chosen")
    client.bf().add("added", "a")
    assert client.type("added") == b"MBbloom--"


@pytest.mark.parametrize("size", [100, 3000, 100_000])
def test_a_t_digest_keeps_repeated_values_apart(client, size):
    values = np.repeat([10, 30, 90], np.array([67, 28, 5]) * size // 100)
    client.tdigest().create("k")
    send(client, "TDIGEST.ADD k", np.random.default_rng(1).permutation(values).tolist())
    assert client.tdigest().quantile("k", 0.65, 0.94, 0.96) == [10, 30, 90]


@pytest.mark.parametrize("shape", ["lognormal", "exponential", "uniform"])
def test_a_t_digest_gives_the_quantiles_of_smooth_values(client, shape):
    values, shares = getattr(np.random.default_rng(1), shape)(size=100_000), [0.5, 0.65, 0.94, 0.99]
    client.tdigest().create("k")
    send(client, "TDIGEST.ADD k", values.tolist())
    assert np.allclose(client.tdigest().quantile("k", *shares), np.quantile(values, shares), 0.005)


@pytest.mark.parametrize(
    "query", ["BF.EXISTS", "BF.MEXISTS", "CF.EXISTS", "CF.MEXISTS", "CF.COUNT"]
)
def test_a_blocklist_of_another_kind_does_not_fail_open(client, query):
    other = "CF.INSERT" if query.startswith("BF") else "BF.INSERT"
    client.execute_command(other, "filter", "LAYOUT", "NATIVE", "ITEMS", "evil.example")
    client.execute_command("BLOOMIER.BUILD", "map", 0.001, "evil.example", 1)
    # So many in a pipeline are run as one batch.
    with client.pipeline(transaction=False) as pipeline:
        for key in ["filter"] * 20 + ["map"] * 20:
            pipeline.execute_command(query, key, "evil.example")
        assert all("WRONGTYPE" in str(reply) for reply in pipeline.execute(raise_on_error=False))


@pytest.mark.parametrize("name", HOSTS)
def test_a_replica_and_the_aof_get_the_layouts_that_the_primary_chose(name, tmp_path):
    def files(node):
        return {key: node.call("SKETCH.EXPORT", key) for key in node.say("KEYS *")}

    flags = ["--appendonly", "yes", "--appendfsync", "always"]
    with (
        engine(name, *flags, folder=tmp_path) as primary,
        replica_of(primary, *OTHER_SETTINGS) as replica,
    ):
        for command in [
            "BF.ADD usual a",
            "BF.RESERVE strict 0.000001 10",
            "BF.INSERT inserted ERROR 0.000001 ITEMS a",
            "BF.RESERVE chosen 0.000001 10 LAYOUT REDIS",
            "CF.ADD added a",
            "CF.RESERVE large 20000000",
            "CF.INSERT large ITEMS" + " a" * 20,
            "CF.RESERVE fixed 100 EXPANSION 0",
            "CF.RESERVE plain 100 LAYOUT REDIS",
            "TOPK.RESERVE top 10",
            "TOPK.RESERVE narrow 10 LAYOUT REDIS",
            "TDIGEST.CREATE digest",
            "TDIGEST.CREATE blurred LAYOUT REDIS",
        ]:
            primary.say(command)
        primary.wait_for(replica)
        expected = files(primary)
        assert files(replica) == expected
    with engine(name, *flags, folder=tmp_path) as restarted:
        assert files(restarted) == expected
    # RedisBloom refuses `LAYOUT` in every other command. In this one it would ignore it.
    log = b"".join(path.read_bytes() for path in tmp_path.glob("appendonlydir/*.aof"))
    assert b"SKETCH.IMPORT\r\n$5\r\nlarge" in log and b"CF.RESERVE\r\n$5\r\nlarge" not in log


@pytest.mark.parametrize("name", HOSTS)
def test_a_logged_window_in_capitals_is_still_minutes(name, tmp_path):
    commands = ["BF.RESERVE seen 0.01 9 WINDOW 5M", "TDIGEST.CREATE lat WINDOW 5M"]
    with (tmp_path / "appendonly.aof").open("w", newline="") as log:
        for words in map(str.split, commands):
            log.write(f"*{len(words)}\r\n" + "".join(f"${len(it)}\r\n{it}\r\n" for it in words))
    with engine(name, "--appendonly", "yes", folder=tmp_path) as node:
        for key in ["seen", "lat"]:
            info = node.call("SKETCH.INFO", key)
            assert info[info.index(b"span") + 1] == 300_000
        with pytest.raises(redis.ResponseError, match="minutes or months"):
            node.say("WINDOW.READ lat LAST 1M TDIGEST.MAX")
