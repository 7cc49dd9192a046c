"""The same values give the same sketch by every way in, or a refusal that names their type."""

import re
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import nigh
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import redis
from servers import nigh_server
from ways_in import RefusedError, all_ways, by_command_line

ID = uuid.UUID("00112233-4455-6677-8899-AABBCCDDEEFF")
NOON = datetime(2026, 1, 2, 12)
DAYS = [date(2026, 1, 2), date(1969, 12, 31), date(2024, 2, 29), date(9999, 12, 31)]
DATES = ["2026-01-02", "1969-12-31", "2024-02-29", "9999-12-31"]
TEXTS = ["ada", "é", "longer than a view holds", "ada"]
PRICES = [Decimal("1.50"), Decimal("-0.05"), Decimal("0.00")]
LISTS = [["a", "b"], [], ["c", None], ["a"]]
# Some ways turn a column into another type before nigh sees it, and so cannot carry that type.
AS_OBJECTS = {"list", "numpy", "numpy scalars", "pandas", "pandas list", "polars objects"}


def case(values, arrow_type, items, *, converted=()):
    return pa.array([*values, None], arrow_type), items, set(converted)


def of_storage(extension, values, items, **options):
    storage, *rest = case(values, extension.storage_type, items, **options)
    return pa.ExtensionArray.from_storage(extension, storage), *rest


def integers(name):
    bits = int(name.lstrip("uint"))
    values = [0, 2**bits - 1] if name[0] == "u" else [-(2 ** min(bits - 1, 52)), 7]
    return case(values, getattr(pa, name)(), list(map(str, values)))


# Each has a column, its items or a pattern that its refusal has, and the ways that change its type.
TYPES = {
    **{f"{sign}int{bits}": integers(f"{sign}int{bits}") for sign in ["", "u"] for bits in [8, 16, 32, 64]},
    **{str(it): case(TEXTS, it, TEXTS) for it in [pa.string(), pa.large_string(), pa.string_view()]},
    **{str(it): case([b"\xff\0a"], it, [b"\xff\0a"]) for it in [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3)]},
    **{str(it): case([1.0, -0.0, -512.0], it, ["1", "0", "-512"], converted=["csv"]) for it in [pa.float16(), pa.float32(), pa.float64()]},
    **{
        str(it): case(PRICES, it, ["1.50", "-0.05", "0.00"])
        for it in [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(9, 2), pa.decimal256(50, 2)]
    },
    "date32": case(DAYS, pa.date32(), DATES),
    "date64": case(DAYS, pa.date64(), DATES, converted=["numpy", "numpy scalars", "polars"]),
    **{str(it): case(LISTS, it, ["a", "b", "c", "a"]) for it in [pa.list_(pa.string()), pa.large_list(pa.string())]},
    "blank text": case(["", " ", " a"], pa.string(), ["", " ", " a"], converted=["csv"]),
    "bool": case([True, False, True], pa.bool_(), ["true", "false", "true"]),
    "bool8": of_storage(pa.bool8(), [1, 0], ["true", "false"], converted=["csv", "numpy", "numpy scalars", "pandas", "pandas list"]),
    "uuid": of_storage(pa.uuid(), [ID.bytes], [str(ID)], converted=["csv", "numpy", "numpy scalars", "polars"]),
    "sixteen bytes": case([ID.bytes], pa.binary(16), [ID.bytes]),
    "json": of_storage(pa.json_(), ["[1]"], ["[1]"]),
    "dictionary": case(TEXTS, pa.dictionary(pa.int8(), pa.string()), TEXTS),
    "dictionary of dates": (pa.array([*DAYS[:3], None]).dictionary_encode(), DATES[:3], set()),
    "fixed list": case([[1, 2], [2, 3]], pa.list_(pa.int64(), 2), ["1", "2", "2", "3"]),
    "lists of lists": case([[[1], [], [2, 3]]], pa.list_(pa.list_(pa.int8())), ["1", "2", "3"]),
    "list of uuids": (pa.ListArray.from_arrays([0, 1], pa.array([ID.bytes], pa.uuid())), [str(ID)], AS_OBJECTS - {"list"} | {"polars"}),
    "null": case([], pa.null(), [], converted=["csv", "parquet", "arrow"]),
    "fraction": case([1.5], pa.float64(), "float 1.5", converted=["csv"]),
    "large float": case([2.0**53], pa.float64(), "float 9007", converted=["csv"]),
    "infinity": case([float("inf")], pa.float32(), "float inf", converted=["csv"]),
    "timestamp": case([NOON], pa.timestamp("us"), "Timestamp|datetime", converted=["csv"]),
    "zoned": case([NOON.replace(tzinfo=UTC)], pa.timestamp("ms", "UTC"), "Timestamp|datetime", converted=["csv"]),
    "duration": case([timedelta(seconds=1)], pa.duration("ms"), "Duration|[tT]imedelta", converted=["csv"]),
    "time32": case([time(12)], pa.time32("ms"), "Time[36]|this time ", converted=["csv"]),
    "time64": case([time(12)], pa.time64("us"), "Time64|this time ", converted=["csv"]),
    "interval": case([(1, 2, 3)], pa.month_day_nano_interval(), "Interval|DateOffset|[sS]truct", converted=["list", "polars objects"]),
    "struct": case([{"a": 1}], pa.struct({"a": pa.int8()}), "Struct|dict|value.a"),
    "map": case([[("a", 1)]], pa.map_(pa.string(), pa.int8()), "Map|Struct|value.key", converted=AS_OBJECTS),
    "list view": case([[1]], pa.list_view(pa.int8()), "ListView", converted={*AS_OBJECTS, "parquet"}),
    "run-end encoded": (pa.RunEndEncodedArray.from_arrays([2], [7]), "RunEndEncoded", {*AS_OBJECTS, "csv", "parquet"}),
    "union": (pa.UnionArray.from_sparse(pa.array([0], "int8"), [pa.array([7])]), "Union", AS_OBJECTS),
    "month": (pa.array(pd.period_range("2026-01", periods=2, freq="M")), "pandas.period|Period", {"csv", "list", "numpy", "numpy scalars", "polars objects"}),
    "opaque": of_storage(pa.opaque(pa.int64(), "money", "shop"), [5], "arrow.opaque", converted={*AS_OBJECTS, "csv"}),
}  # fmt: skip


def filled(sketch, column):
    sketch.update(column)
    return sketch


@pytest.fixture(scope="module")
def server():
    with nigh_server() as port, redis.Redis(port=port) as client:
        yield client


def by_server(server, create, add, items):
    server.delete("k")
    server.execute_command(*create.split())
    if items:
        server.execute_command(*add.split(), *items)
    return server.execute_command("SKETCH.EXPORT", "k")


@pytest.mark.parametrize("name", TYPES)
def test_every_type_gives_the_same_bytes_or_is_refused_by_name(name, tmp_path, server):
    column, items, converted = TYPES[name]
    ways = all_ways(column, tmp_path, lambda it: filled(nigh.TopK(), it), "top-k", "top-k")
    ways = {way: take for way, take in ways.items() if way not in converted}
    assert {"rust", "pyarrow", "pandas arrow"} <= ways.keys()
    wrong = {}
    for way, take in ways.items():
        try:
            found = take()
        except RefusedError as refusal:
            found = str(refusal)
        if isinstance(items, str):
            is_right = isinstance(found, str) and re.search(items, found)
        else:
            is_right = found == by_server(
                server, "TOPK.RESERVE k 10 LAYOUT NATIVE", "TOPK.ADD k", items
            )
        if not is_right:
            wrong[way] = found if isinstance(found, str) else nigh.from_bytes(found).top()
    assert not wrong


ROWS = [n * 7919 % 30011 for n in range(40_000)]
# A filter's capacity has no default in Python. The server's commands name what Redis's must.
KINDS = {
    "bloom 40000": (lambda: nigh.Bloom(40_000), None, None),
    "scalable-bloom 99": (lambda: nigh.ScalableBloom(99), "BF.RESERVE k 0.001 99 LAYOUT NATIVE", "BF.MADD k"),
    "counting-bloom 40000": (lambda: nigh.CountingBloom(40_000), "CBF.RESERVE k 0.001 40000", "CBF.MADD k"),
    "cuckoo 40000": (lambda: nigh.Cuckoo(40_000), "CF.RESERVE k 40000 ERROR 0.001 EXPANSION 0 LAYOUT NATIVE", "CF.INSERT k ITEMS"),
    "hyperloglog": (nigh.HyperLogLog, "PING", "DISTINCT.ADD k"),
    "theta": (nigh.Theta, "PING", "THETA.ADD k"),
    "count-min": (nigh.CountMin, "CMS.INITBYPROB k 0.0001 0.01 LAYOUT NATIVE", "CMS.INCRBY k"),
    "top-k": (nigh.TopK, "TOPK.RESERVE k 10 LAYOUT NATIVE", "TOPK.ADD k"),
    "t-digest": (nigh.TDigest, f"TDIGEST.CREATE k COMPRESSION {nigh.TDigest().info()['compression']} LAYOUT NATIVE", "TDIGEST.ADD k"),
    "bloomier": (None, None, None),
    "bloom 99 redis": (lambda: nigh.Bloom(99, layout="redis"), "BF.RESERVE k 0.001 99 LAYOUT REDIS", "BF.MADD k"),
    "cuckoo 40000 redis": (lambda: nigh.Cuckoo(40_000, layout="redis"), "CF.RESERVE k 80000 LAYOUT REDIS", "CF.INSERT k ITEMS"),
    "hyperloglog redis": (lambda: nigh.HyperLogLog(layout="redis"), "PING", "PFADD k"),
    "count-min redis": (lambda: nigh.CountMin(layout="redis"), "CMS.INITBYPROB k 0.0001 0.01 LAYOUT REDIS", "CMS.INCRBY k"),
    "top-k redis": (lambda: nigh.TopK(layout="redis"), None, None),
    "t-digest redis": (lambda: nigh.TDigest(layout="redis"), None, None),
    "hyperloglog datasketches": (lambda: nigh.HyperLogLog(layout="datasketches"), "DISTINCT.RESERVE k LAYOUT DATASKETCHES", "DISTINCT.ADD k"),
    "hyperloglog datasketches integers": (lambda: nigh.HyperLogLog(layout="datasketches", items="integers"), "DISTINCT.RESERVE k LAYOUT DATASKETCHES ITEMS INTEGERS", "DISTINCT.ADD k"),
    "theta integers": (lambda: nigh.Theta(items="integers"), "THETA.RESERVE k ITEMS INTEGERS", "THETA.ADD k"),
}  # fmt: skip


@pytest.mark.parametrize("settings", KINDS)
def test_every_kind_has_the_same_defaults(settings, tmp_path, server):
    new, create, add = KINDS[settings]
    build = nigh.Bloomier if new is None else lambda column: filled(new(), column)
    flags = re.sub(r"(\d+)$|(\d+) ", r"--capacity \1\2 ", settings)
    flags = re.sub("redis|datasketches", r"--layout \g<0>", flags)
    flags = flags.replace("integers", "--items integers")
    files = {
        way: take()
        for way, take in all_ways(pa.array(ROWS), tmp_path, build, flags, settings).items()
    }
    if create:
        items = [word for row in ROWS for word in (row, 1)] if "INCRBY" in add else ROWS
        files["server"] = by_server(server, create, add, items)
    assert len(files) >= 14 and [way for way in files if files[way] != files["rust"]] == []


@pytest.mark.parametrize(
    "kind", ["recent-filter", "hyperloglog", "theta", "count-min", "top-k", "t-digest"]
)
def test_every_window_has_the_same_defaults(kind, tmp_path):
    times = [NOON.replace(tzinfo=UTC) + timedelta(seconds=n - n % 7 * 20) for n in range(len(ROWS))]
    pyarrow.parquet.write_table(pa.table({"value": ROWS, "at": times}), tmp_path / "t")
    is_filter, hour = kind == "recent-filter", timedelta(hours=1)
    ours = (
        nigh.RecentFilter(99, window=hour, clock="event")
        if is_filter
        else nigh.Windowed(KINDS[kind][0](), hour, clock="event")
    )
    ours.update(ROWS, times)
    flags = f"{kind} --window 1h --time at {'--capacity 99' * is_filter}"
    assert by_command_line(f"build {flags} -c value -o s.nigh", tmp_path / "t") == ours.to_bytes()


def test_no_kind_is_left_out(tmp_path):
    with pytest.raises(RefusedError) as refusal:
        by_command_line("build none -o s.nigh", tmp_path / "t")
    kinds = (
        re.search(r"possible values: (.*)]", str(refusal.value), re.DOTALL)[1]
        .replace(",", " ")
        .split()
    )
    assert set(kinds) == {"recent-filter", *(settings.split()[0] for settings in KINDS)}


@pytest.mark.parametrize(
    "arrow_type", [pa.int16(), pa.float32(), pa.float64(), pa.decimal128(9, 3)]
)
def test_every_number_gives_the_same_digest(arrow_type, tmp_path):
    values = (
        [3, -7]
        if arrow_type == pa.int16()
        else [0.125, -7.5]
        if arrow_type == pa.float32()
        else [1.234, 0.1]
    )
    column = pa.array([*map(str, values), None]).cast(arrow_type)
    ways = all_ways(column, tmp_path, lambda it: filled(nigh.TDigest(), it), "t-digest", "t-digest")
    if arrow_type != pa.decimal128(9, 3):
        with pytest.raises(RefusedError, match="finite"):
            ways.pop("pandas list")()
    assert {take() for take in ways.values()} == {filled(nigh.TDigest(), values).to_bytes()}
