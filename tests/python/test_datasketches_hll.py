"""HyperLogLogs move to and from the `datasketches` package, and hash items as it does."""

import json
import subprocess
from functools import cache

import datasketches as ds
import nigh
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import HOSTS, any_server, plain_client
from servers import built

SIZES = [0, 1, 9, 700, 60_000, 1_000_000]
WIDTHS = [ds.HLL_4, ds.HLL_6, ds.HLL_8]
# 700 items are a set at precision 14, and registers at 12.
PRECISIONS = {700: [4, 12, 14, 21], 60_000: [12, 21]}


@cache
def items_of(rule, count):
    """Texts have every length up to 40 bytes, and integers both signs and every size."""
    if rule == "text":
        return [f"{n}{'é/x'[n % 3] * (n % 17)}" for n in range(count)]
    return [(n << n % 43 | 1) * (-1) ** n + (n << 62 if n == 1 else 2 * n) for n in range(count)]


def theirs_of(items, precision=12, width=ds.HLL_8):
    sketch = ds.hll_sketch(precision, width)
    for item in items:
        sketch.update(item)
    return sketch


def ours_of(items, rule, precision=12):
    sketch = nigh.HyperLogLog(precision=precision, layout="datasketches", items=rule)
    sketch.update(items)
    return sketch


def union(*sketches, precision=21):
    both = ds.hll_union(precision)
    for sketch in sketches:
        both.update(sketch)
    return both.get_result(ds.HLL_8)


def registers(sketch):
    """Read from the package's own image, whatever its mode."""
    image = union(sketch).serialize_compact()
    precision, mode = image[3], image[7] & 3
    if mode == 2:
        return image[40:]
    ranks = bytearray(1 << precision)
    for entry in memoryview(image[8 + 4 * mode :]).cast("I"):
        register = entry % (1 << precision)
        ranks[register] = max(ranks[register], entry >> 26)
    return bytes(ranks)


def read(image):
    return ds.hll_sketch.deserialize(image)


def same_registers(image, theirs):
    ours = read(image)
    # A union keeps a list or a set at its own precision, so both go through one of theirs.
    at = theirs.lg_config_k
    ours_alone, theirs_alone = (union(it, precision=at) for it in (ours, theirs))
    return ours.lg_config_k == at and registers(ours_alone) == registers(theirs_alone)


@pytest.mark.parametrize("rule", ["text", "integers"])
@pytest.mark.parametrize("count", SIZES)
def test_every_mode_and_width_moves_both_ways(rule, count):
    items = items_of(rule, count)
    distinct = len(set(items))
    for precision in PRECISIONS.get(count, [12]):
        ours = ours_of(items, rule, precision)
        exported, tolerance = ours.to_datasketches(), 4 * 1.04 / 2 ** (precision / 2)
        for width in WIDTHS:
            theirs = theirs_of(items, precision, width)
            assert same_registers(exported, theirs)
            for image in [theirs.serialize_compact(), theirs.serialize_updatable()]:
                imported = nigh.from_datasketches(image, items=rule)
                assert same_registers(imported.to_datasketches(), theirs)
                assert imported.estimate() == ours.estimate() == (imported | ours).estimate()
        assert ours.estimate() == pytest.approx(distinct, rel=tolerance)
        assert read(exported).get_estimate() == pytest.approx(distinct, rel=tolerance)


@pytest.mark.parametrize("rule", ["text", "integers"])
@pytest.mark.parametrize("count", [9, 700, 60_000])
@pytest.mark.parametrize("precision", [10, 12, 14])
def test_a_union_of_theirs_with_ours_counts_each_item_once(rule, count, precision):
    items = items_of(rule, count)
    theirs, ours = theirs_of(items[: count * 2 // 3]), ours_of(items[count // 3 :], rule, precision)
    here = nigh.from_datasketches(theirs.serialize_compact(), items=rule) | ours
    there = union(theirs, read(ours.to_datasketches()), precision=12)
    assert same_registers(here.to_datasketches(), theirs_of(items, min(12, precision)))
    assert same_registers(there.serialize_compact(), theirs_of(items, there.lg_config_k))


def test_what_is_imported_takes_more_items_and_so_does_what_is_exported():
    for count in [3, 100, 5000]:
        items = items_of("integers", 3 * count)
        ours = nigh.from_datasketches(
            theirs_of(items[:count]).serialize_compact(), items="integers"
        )
        ours.update(items[count : 2 * count])
        theirs = read(ours.to_datasketches())
        for item in items[2 * count :]:
            theirs.update(item)
        assert same_registers(theirs.serialize_compact(), theirs_of(items))


def test_an_import_without_items_only_counts_and_combines_with_its_like():
    first, second = (
        nigh.from_datasketches(theirs_of(ids).serialize_compact()) for ids in ([1, 2], [2, 3])
    )
    assert isinstance(first, nigh.HyperLogLog) and len(first | second) == 3
    with pytest.raises(ValueError, match="items"):
        first.add(4)
    with pytest.raises(nigh.MismatchError, match="items"):
        first.merge(ours_of([4], "integers"))
    with pytest.raises(nigh.MismatchError, match="layout datasketches"):
        nigh.HyperLogLog().to_datasketches()
    with pytest.raises(nigh.MismatchError, match="expected a Theta"):
        nigh.Theta.from_datasketches(first.to_datasketches())


@pytest.mark.parametrize("kind", [list, pl.Series, pd.Series, pa.array])
def test_a_column_moves_both_ways_and_keeps_its_kind(kind):
    sketches = [theirs_of(range(count), width=ds.HLL_4) for count in (0, 3, 5000)]
    images = kind([*(it.serialize_compact() for it in sketches), None])
    files = nigh.from_datasketches(images, items="integers")
    back = nigh.to_datasketches(files)
    assert isinstance(images, pa.Array) or type(files) is type(back) is type(images)
    *back, null = back.to_pylist() if isinstance(back, pa.Array) else list(back)
    assert null is None and all(map(same_registers, back, sketches)) and len(back) == 3

    with pytest.raises(nigh.CorruptError, match="a DataSketches HLL image: import it"):
        nigh.estimates(images)
    with pytest.raises(nigh.CorruptError, match="a nigh sketch file"):
        nigh.from_datasketches(files)


def test_their_cube_rolls_up_with_ours():
    days = [range(start, start + 3000) for start in (0, 2000, 4000)]
    images = pl.Series("users", [theirs_of(it).serialize_compact() for it in days[:2]])
    counter = nigh.HyperLogLog(layout="datasketches", items="integers")
    ours = nigh.aggregate(pl.DataFrame({"day": 2, "id": days[2]}), by="day", users=("id", counter))
    theirs = nigh.from_datasketches(images, items="integers").to_frame()
    whole = nigh.rollup(pl.concat([theirs, ours.select("users")]), by=[])
    assert same_registers(nigh.to_datasketches(whole["users"])[0], theirs_of(range(7000)))


def test_exported_text_is_named():
    text = ds.hll_sketch(12).serialize_compact().hex()
    for data in [text, [text], pl.Series([text])]:
        with pytest.raises((nigh.CorruptError, TypeError), match="hex"):
            nigh.from_datasketches(data)


def test_the_command_line_moves_them_both_ways(tmp_path):
    def run(words, ids=(), fails=False):
        lines = "".join(f"{it}\n" for it in ids)
        command = [built("NIGH_BIN"), *words.split()]
        done = subprocess.run(
            command, input=lines, capture_output=True, text=True, cwd=tmp_path, check=False
        )
        assert done.returncode == (2 if fails else 0), done.stderr
        return done.stderr if fails else done.stdout

    ids = items_of("integers", 9000)
    (tmp_path / "theirs.bin").write_bytes(theirs_of(ids[:6000], width=ds.HLL_4).serialize_compact())
    run("build hyperloglog --layout datasketches --items integers -o ours.nigh", ids[3000:])
    run("merge ours.nigh theirs.bin --items integers -o merged.nigh")
    run("distinct --load theirs.bin --items integers --save added.nigh -", ids[3000:])
    for name in ["merged", "added"]:
        run(f"convert {name}.nigh --format datasketches -o {name}.bin")
        assert same_registers((tmp_path / f"{name}.bin").read_bytes(), theirs_of(ids))

    assert json.loads(run("inspect --json theirs.bin"))[0]["layout"] == "datasketches"
    assert "--items" in run("merge ours.nigh theirs.bin -o x", fails=True)
    assert "--items" in run("distinct --load theirs.bin -", [1], fails=True)
    assert "are integers, and not text" in run("distinct --items text --load ours.nigh", fails=True)
    run("convert theirs.bin -o unknown.nigh")
    run("merge ours.nigh unknown.nigh --items integers -o again.nigh")
    assert (tmp_path / "again.nigh").read_bytes() == (tmp_path / "merged.nigh").read_bytes()


@pytest.mark.parametrize("name", ["nigh", *HOSTS])
def test_every_host_moves_them_both_ways(name):
    ids = items_of("integers", 9000)
    image = theirs_of(ids[:6000], width=ds.HLL_6).serialize_updatable()
    with any_server(name) as port, plain_client(port) as client:
        call = client.execute_command
        call("DISTINCT.RESERVE", "key", "LAYOUT", "DATASKETCHES", "ITEMS", "INTEGERS")
        call("DISTINCT.ADD", "key", *ids[3000:])
        call("SKETCH.IMPORT", "key", image, "FORMAT", "DATASKETCHES", "ITEMS", "INTEGERS", "MERGE")
        assert same_registers(
            call("SKETCH.EXPORT", "key", "FORMAT", "DATASKETCHES"), theirs_of(ids)
        )
