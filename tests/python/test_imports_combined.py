"""Imported sketches where they meet other sizes, layouts and windows."""

import subprocess
from datetime import timedelta
from itertools import permutations

import datasketches as ds
import nigh
import pytest
from engines import HOSTS, engine, plain_client
from redis import ResponseError
from servers import built, nigh_server

START, HOUR = 1_700_000_000_000, 3_600_000


@pytest.fixture
def call():
    with nigh_server("--in-memory") as port, plain_client(port) as client:
        yield client.execute_command


def run(*words):
    return subprocess.check_output([built("NIGH_BIN"), *words], text=True)


def imported_top():
    """It lists 24 items."""
    theirs = ds.frequent_strings_sketch(5)
    theirs.update("a", 7)
    return nigh.from_datasketches(theirs.serialize(), values="string")


def native_top(k):
    top = nigh.TopK(k)
    top.update(["a", *range(100)])
    return top


def exported(call, key):
    return nigh.from_bytes(call("SKETCH.EXPORT", key))


def test_a_distinct_counter_needs_no_size(call):
    call("DISTINCT.RESERVE", "reserved")
    call("SKETCH.TEMPLATE", "SET", "daily:*", "IDLE", "1h", "DISTINCT.RESERVE")
    for key in ["reserved", "daily:1", "added"]:
        call("DISTINCT.ADD", key, "a")
    assert exported(call, "reserved") == exported(call, "daily:1") == exported(call, "added")
    assert call("TTL", "daily:1") > 0


def test_the_size_of_a_merged_top_k_does_not_depend_on_the_order(call, tmp_path):
    sources = {"image": imported_top(), "short": native_top(3), "long": native_top(50)}
    for key, top in sources.items():
        call("SKETCH.IMPORT", key, top.to_bytes())
        top.save(tmp_path / key)
    call("TOPK.RESERVE", "chosen", 5, "LAYOUT", "NATIVE")
    for order in permutations(sources):
        call("DEL", "new")
        for key, k in [("new", 50), ("chosen", 5)]:
            call("TOPK.MERGE", key, 3, *order)
            top = exported(call, key)
            assert (len(top.top()), top.count("a")) == (k, 9)
    for order in permutations([tmp_path / "image", tmp_path / "long"]):
        run("merge", *order, "-o", tmp_path / "both")
        assert len(nigh.load(tmp_path / "both").top()) == 50
    with pytest.raises(ResponseError, match="differ in k"):
        call("TOPK.MERGE", "new", 2, "short", "long")


def test_refusals_tell_the_way_on(call):
    call("TOPK.RESERVE", "top", 5)
    with pytest.raises(ResponseError, match="LAYOUT NATIVE"):
        call("SKETCH.IMPORT", "top", imported_top().to_bytes(), "MERGE")
    call("RATE.RESERVE", "limiter", 3, "1m", 10)
    with pytest.raises(ResponseError, match=r"RATE\.ADVANCE"):
        call("WINDOW.ADVANCE", "limiter", START)
    with pytest.raises(TypeError, match="found Profile"):
        nigh.to_datasketches(nigh.profile({"a": [1]}))


def import_with_conversions(call):
    for key, options in [("redis", "LAYOUT REDIS"), ("native", ""), ("recent", "WINDOW 1d")]:
        call("TDIGEST.CREATE", key, *options.split())
        for layout, values in [("native", [1, 2]), ("redis", [3, 9])]:
            digest = nigh.TDigest(layout=layout)
            digest.update(values)
            call("SKETCH.IMPORT", key, digest.to_bytes(), "MERGE")
    for family, sketch in counters():
        sketch.update([1, 2])
        unstated = nigh.from_datasketches(sketch.to_datasketches()).to_bytes()
        call("SKETCH.IMPORT", family, unstated, "ITEMS", "INTEGERS")
        call(f"{family}.ADD", family, "2", "3")
        with pytest.raises(ResponseError, match="integers"):
            call("SKETCH.IMPORT", "other", sketch.to_bytes(), "ITEMS", "TEXT")


def counters():
    yield "THETA", nigh.Theta(items="integers")
    yield "DISTINCT", nigh.HyperLogLog(layout="datasketches", items="integers")


def check_conversions(call):
    for key in ["redis", "native", "recent"]:
        assert [float(it) for it in call("TDIGEST.BYRANK", key, 0, 1, 2, 3)] == [1, 2, 3, 9]
    assert exported(call, "redis").info()["layout"] == "redis"
    assert [call(f"{family}.COUNT", family) for family, _ in counters()] == [3, 3]


def test_the_server_converts_an_import_and_replays_it(tmp_path):
    with nigh_server("--dir", tmp_path) as port, plain_client(port) as client:
        import_with_conversions(client.execute_command)
        check_conversions(client.execute_command)
    with nigh_server("--dir", tmp_path) as port, plain_client(port) as client:
        check_conversions(client.execute_command)


@pytest.mark.parametrize("name", HOSTS)
def test_the_module_converts_an_import_and_replays_it(name, tmp_path):
    flags = ["--appendonly", "yes", "--appendfsync", "always"]
    with engine(name, *flags, folder=tmp_path) as node:
        import_with_conversions(node.call)
    with engine(name, *flags, folder=tmp_path) as node:
        check_conversions(node.call)


@pytest.mark.parametrize(("family", "empty"), list(counters()))
def test_the_command_line_takes_what_a_window_covers(family, empty, tmp_path):
    first, second, image = (tmp_path / name for name in ["first", "second", "image"])
    for path, items in [(first, [1, 2, 3]), (second, [3, 4])]:
        window = nigh.Windowed(empty, timedelta(hours=1), clock="event")
        window.update([7, 8], START, unit="ms")
        window.update(items, START + 2 * HOUR, unit="ms")
        window.save(path)
    assert run("intersect", first, second).split()[0] == "1"
    run("convert", first, "--format", "datasketches", "-o", image)
    assert nigh.from_datasketches(image.read_bytes()).estimate() == 3
    if family == "THETA":
        assert run("subtract", first, second).split()[0] == "2"
        assert "either\t4\t" in run("compare", first, second)
