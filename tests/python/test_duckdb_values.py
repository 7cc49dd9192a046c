"""Each of DuckDB's types gives the items that the same values do elsewhere, or is refused."""

from decimal import Decimal

import nigh
import pytest
from duck import one, refusal, rows
from ways_in import by_command_line

UUID = "f47ac10b-58cc-4372-a567-0e02b2c3d479"
ITEMS = {
    "''": [""],
    "'twelve bytes'": ["twelve bytes"],
    "'thirteen byte'": ["thirteen byte"],
    "'Zoë' || chr(0)": ["Zoë\0"],
    "'Ann' collate nocase": ["Ann"],
    r"'\x00\xFF'::blob": [b"\x00\xff"],
    "'{\"a\": 1}'::json": ['{"a": 1}'],
    "-7::tinyint": ["-7"],
    "65535::usmallint": ["65535"],
    "-9223372036854775807 - 1": [str(-(2**63))],
    f"{2**64 - 1}::ubigint": [str(2**64 - 1)],
    f"'{-(2**127)}'::hugeint": [str(-(2**127))],
    f"'{2**128 - 1}'::uhugeint": [str(2**128 - 1)],
    "0::hugeint": ["0"],
    "42::float": ["42"],
    "-0.0::double": ["0"],
    "'nan'::double": [],
    "true": ["true"],
    "false": ["false"],
    "date '2026-01-02'": ["2026-01-02"],
    "1.5::decimal(4, 2)": ["1.50"],
    "-0.05::decimal(9, 3)": ["-0.050"],
    "7::decimal(18, 0)": ["7"],
    f"'-0.{'9' * 38}'::decimal(38, 38)": [f"-0.{'9' * 38}"],
    f"'{UUID.upper()}'::uuid": [UUID],
    f"'0{UUID[1:]}'::uuid": [f"0{UUID[1:]}"],
    "'b'::enum('a', 'b')": ["b"],
    "[1, null, 2, 1]": ["1", "2", "1"],
    "[]": [],
    "[['a'], null, [], ['b', null]]": ["a", "b"],
    "[3, 4]::int[2]": ["3", "4"],
    "('a' || chr(9), 7)": ["a\\t\t7"],
    "{day: date '2026-01-02', user: 'ada'}": ["2026-01-02\tada"],
    "row('ada', null)": [],
    "row('ada', 'nan'::float)": [],
    "[{a: 1, b: true}, null]": ["1\ttrue"],
    "null": [],
    "null::int[]": [],
}
# Those of `test_all_types()` that have items. The dates and floats in it are too large to have any.
READ = """
    bool tinyint smallint int bigint hugeint uhugeint utinyint usmallint uint ubigint dec_4_1 dec_9_4
    dec_18_6 dec38_10 uuid varchar blob small_enum medium_enum large_enum int_array varchar_array
    nested_int_array struct array_of_structs fixed_int_array fixed_varchar_array fixed_nested_int_array
    fixed_nested_varchar_array fixed_struct_array fixed_array_of_int_list list_of_fixed_int_array
    geometry tuple
""".split()  # noqa: SIM905


def sketch_of(kind, values):
    sketch = kind()
    sketch.update(values)
    return sketch.to_bytes()


def leaves(value):
    """A list's elements, in which a struct is a tuple."""
    if isinstance(value, list):
        return [leaf for element in value for leaf in leaves(element)]
    return [tuple(value.values()) if isinstance(value, dict) else value]


@pytest.mark.parametrize("value", ITEMS)
def test_the_table_of_items(db, value):
    items = [it if isinstance(it, bytes) else it.encode() for it in ITEMS[value]]
    # A Top-K shows its items, and the others hash them without a copy.
    top = one(db, f"select nigh_top_bytes(nigh_topk({value})) from range(3)")
    assert {row["item"]: row["count"] for row in top} == {it: 3 * items.count(it) for it in items}
    grouped = f"select nigh_hll({value}), nigh_theta({value}) from range(4) rows(n) group by n % 2"
    expected = sketch_of(nigh.HyperLogLog, items), sketch_of(nigh.Theta, items)
    assert rows(db, grouped) == [expected] * 2


def test_every_type_is_read_as_in_python_or_refused(db):
    db.execute("set arrow_lossless_conversion = true")
    db.execute("create table types as from test_all_types(use_large_enum := true)")
    names = [name for name, *_ in rows(db, "describe types")]
    assert set(READ) < set(names)
    for name in names:
        query = f'select nigh_hll("{name}") from types'
        if name not in READ:
            assert "nigh_hll: " in refusal(db, query), name
            continue
        column = db.sql(f'select "{name}" from types')
        values = column.to_arrow_table()[0]
        if "hugeint" in name:
            values = [value for (value,) in column.fetchall()]
        elif "struct" in name or name == "tuple":
            values = leaves(values.to_pylist())
        assert one(db, query) == sketch_of(nigh.HyperLogLog, values), name


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("nigh_hll(1.5::double)", "the float 1.5 is no item"),
        ("nigh_hll(pow(2, 53))", "is no item"),
        ("nigh_hll('infinity'::date)", "outside the years 1 to 9999"),
        ("nigh_hll(now())", "the type TIMESTAMP has no items: cast it"),
        ("nigh_hll(null::timestamp)", "the type TIMESTAMP has no items"),
        ("nigh_hll([]::time[])", "the type TIME has no items"),
        ("nigh_hll(interval 1 day)", "the type INTERVAL has no items"),
        ("nigh_hll('101'::bit)", "the type BIT has no items"),
        ("nigh_hll(1::variant)", "the type VARIANT has no items"),
        ("nigh_hll(map {1: 2})", "the type MAP has no items"),
        ("nigh_hll((1, [2]))", "unnest it"),
        ("nigh_hll((1, (2, 3)))", "the type STRUCT has no items"),
        ("nigh_tdigest('1.5')", "has no numbers"),
        ("nigh_tdigest(true)", "has no numbers"),
        ("nigh_tdigest(current_date)", "has no numbers"),
        ("nigh_tdigest(interval 1 day)", "the type INTERVAL has no numbers"),
        ("nigh_tdigest('nan'::double)", "finite"),
        ("nigh_tdigest('inf'::float)", "finite"),
        ("nigh_contains(nigh_bloom(1), [1])", "unnest it"),
        ("nigh_count(nigh_topk(1), now())", "the type TIMESTAMP has no items"),
    ],
)
def test_a_value_that_is_not_understood_is_refused(db, call, complaint):
    assert complaint in refusal(db, f"select {call}")


@pytest.mark.parametrize(
    "value",
    ["-3::tinyint", f"{2**64 - 1}::ubigint", f"-{10**30}::hugeint", "1.5::float", "0.1::double"]
    + [f"-0.3::decimal({width}, 1)" for width in (4, 9, 18, 38)],
)
def test_numbers(db, value):
    number = float(Decimal(value.split("::")[0]))
    assert one(db, f"select nigh_tdigest({value})") == sketch_of(nigh.TDigest, [number])
    in_list = f"select nigh_tdigest([{value}, null, {value}])"
    assert one(db, in_list) == sketch_of(nigh.TDigest, [number] * 2)


@pytest.mark.parametrize(
    "value", ["n % 70", "'u' || n % 70", "repeat('u', n % 70)", "[n % 7, n % 5]", "(n % 7, 'u')"]
)
@pytest.mark.parametrize(
    "source",
    [
        "from stored",
        "from stored where n % 3 = 1",
        "from '{folder}/t.parquet'",
        "select x, a.n from range(9000) a(n) join (from stored where n < 50) b on a.n % 50 = b.n",
        "select x, a.n from range(9000) a(n), (from stored where n in (1, 2, 13))",
    ],
    ids=["compressed", "filtered", "parquet", "joined", "constant"],
)
def test_constant_and_dictionary_vectors(db, tmp_path, source, value):
    db.execute(f"attach '{tmp_path}/stored.db'; use stored")
    db.execute(
        f"create table stored as select n, if(n % 13 = 0, null, {value}) x from range(9000) t(n)"
    )
    db.execute(f"checkpoint; copy stored to '{tmp_path}/t.parquet'")
    source = source.format(folder=tmp_path)
    for file, values in rows(
        db, f"select nigh_countmin(x), list(x) from ({source}) group by n % 2"
    ):
        assert file == sketch_of(nigh.CountMin, leaves(values))


def test_lists_longer_than_a_vector_go_to_their_own_groups(db):
    query = "select nigh_hll(range(1024 * n)) from range(6) rows(n) group by n order by n"
    assert rows(db, query) == [(sketch_of(nigh.HyperLogLog, range(1024 * n)),) for n in range(6)]


@pytest.mark.parametrize("count", [1, 700, 60_000])
@pytest.mark.parametrize("value", ["n", "'user-' || n", "md5(n::text)::uuid"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_hyperloglog_has_the_same_bytes_everywhere(db, tmp_path, count, value, suffix):
    file = tmp_path / f"t.{suffix}"
    db.execute(f"create table t as select {value} as user, n from range({count}) rows(n)")
    db.execute(f"copy t to '{file}'")
    ours = one(db, "select nigh_hll(user) from t")
    assert ours == sketch_of(nigh.HyperLogLog, db.sql("select user from t").to_arrow_table()[0])
    assert ours == by_command_line("build hyperloglog -c user -o s.nigh", file)
