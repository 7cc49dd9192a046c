"""The real redis-py, with its default settings, gets what it gets from Redis 8.8."""

import pytest
import redis


def batches(prefix, numbers, size=20_000):
    for start in range(0, len(numbers), size):
        yield [f"{prefix}{number}" for number in numbers[start : start + size]]


@pytest.mark.parametrize(
    ("users", "count", "length"),
    [(1_000, 1_004, 1_902), (100_000, 100_165, 12_304), (10_000_000, 10_015_838, 12_304)],
)
def test_hyperloglog_counts_and_sizes(client, users, count, length):
    for batch in batches("user-", range(1, users + 1)):
        client.pfadd("k", *batch)
    assert (client.pfcount("k"), client.strlen("k")) == (count, length)


def test_bloom_sizes_and_false_positives(client):
    bloom = client.bf()
    bloom.reserve("k", 0.01, 1_000_000)
    for batch in batches("user", range(1_000_000)):
        bloom.madd("k", *batch)
    info = bloom.info("k")
    assert (info.size, info.insertedNum) == (1_378_568, 999_258)
    assert sum(sum(bloom.mexists("k", *batch)) for batch in batches("other", range(100_000))) == 516

    for batch in batches("user", range(1_000_000, 2_000_000)):
        bloom.madd("k", *batch)
    info = bloom.info("k")
    assert (info.filterNum, info.size) == (2, 4_496_248)


@pytest.mark.parametrize("layout", ["redis", "native"])
@pytest.mark.parametrize("protocol", [2, 3])
def test_the_stock_helpers_work_in_either_layout(port, protocol, layout):
    client = redis.Redis(port=port, protocol=protocol, decode_responses=True)
    client.config_set("default-layout", layout)

    assert client.bf().insert("bloom", ["a", "b", "a"], capacity=10, error=0.001) == [1, 1, 0]
    assert client.bf().card("bloom") == 2

    client.cf().reserve("cuckoo", 100, expansion=2, bucket_size=4)
    assert client.cf().insert("cuckoo", ["a", "a"]) == [1, 1]
    assert (client.cf().delete("cuckoo", "a"), client.cf().count("cuckoo", "a")) == (1, 1)

    client.cms().initbyprob("cms", 0.001, 0.01)
    assert client.cms().incrby("cms", ["a", "b"], [5, 2]) == [5, 2]
    client.cms().merge("cms", 2, ["cms", "cms"], [1, 2])
    assert client.cms().query("cms", "a") == [15]

    client.topk().reserve("top", 2, 50, 4, 0.9)
    client.topk().incrby("top", ["a", "b", "c"], [3, 2, 1])
    assert client.topk().list("top", withcount=True) == ["a", 3, "b", 2]

    client.tdigest().create("digest")
    client.tdigest().add("digest", [1, 2, 3])
    assert client.tdigest().quantile("digest", 0.5) == [2]

    keys = ["bloom", "cuckoo", "cms", "top", "digest"]
    assert {client.type(key) == "nigh-SKCH" for key in keys} == {layout == "native"}
    infos = [client.bf().info, client.cf().info, client.cms().info, client.topk().info]
    assert all(info(key) for info, key in zip([*infos, client.tdigest().info], keys, strict=True))


def test_our_own_commands(client):
    run = client.execute_command
    for key, items in [("a", "xy"), ("b", "yz")]:
        run("BF.RESERVE", key, 0.001, 100, "LAYOUT", "NATIVE")
        run("BF.MADD", key, *items)
        run("DISTINCT.RESERVE", f"d{key}", 0.005)
        run("DISTINCT.ADD", f"d{key}", *items)
        run("TOPK.RESERVE", f"t{key}", 1, "LAYOUT", "NATIVE")
        run("TOPK.ADD", f"t{key}", *items)
    assert (run("BF.UNIONSTORE", "u", "a", "b"), run("BF.INTERSTORE", "i", "a", "b")) == (3, 1)
    run("DISTINCT.MERGE", "d", "da", "db")
    assert (run("DISTINCT.COUNT", "d"), run("DISTINCT.INTERCARD", "da", "db")[0]) == (3, 1)
    run("TOPK.MERGE", "t", 2, "ta", "tb")
    assert run("TOPK.LIST", "t", "WITHBOUNDS") == [[b"y", 2, 2, 2]]

    run("CBF.RESERVE", "c", 0.001, 100)
    run("CBF.ADD", "c", "x")
    run("CBF.MADD", "c", "x", "y")
    assert (run("CBF.DEL", "c", "y"), run("CBF.COUNT", "c", "x")) == (1, 2)
    assert (run("CBF.EXISTS", "c", "x"), run("CBF.MEXISTS", "c", "x", "y")) == (1, [1, 0])

    run("BLOOMIER.BUILD", "m", 0.0001, "x", 7, "y", 9)
    assert (run("BLOOMIER.GET", "m", "x"), run("BLOOMIER.MGET", "m", "y", "z")) == (7, [9, None])

    run("SKETCH.IMPORT", "imported", run("SKETCH.EXPORT", "m"))
    cursor, chunk = run("SKETCH.SCANDUMP", "m", 0)
    while cursor:
        run("SKETCH.LOADCHUNK", "loaded", cursor, chunk)
        cursor, chunk = run("SKETCH.SCANDUMP", "m", cursor)
    assert run("SKETCH.INFO", "imported") == run("SKETCH.INFO", "loaded") == run("SKETCH.INFO", "m")


def test_pipelines_watches_and_introspection(client, port):
    with client.pipeline() as pipeline:
        pipeline.watch("k")
        redis.Redis(port=port).pfadd("k", "a")
        pipeline.multi()
        pipeline.pfadd("k", "b")
        with pytest.raises(redis.WatchError):
            pipeline.execute()
    assert client.pipeline().pfadd("k", "b").pfcount("k").execute() == [1, 2]
    assert client.info()["redis_version"] == "8.8.0"
    assert client.info("commandstats")["cmdstat_pfadd"]["calls"] == 2
    assert client.info()["modules"][0]["ver"] == 80800
    assert client.client_info()["id"] == client.client_id()
    assert len(client.client_list()) >= 1
    assert client.command()["bf.add"]["arity"] == 3
    assert list(client.scan_iter()) == [b"k"]
