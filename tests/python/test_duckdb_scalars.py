"""The extension's questions and operations, on sketches from anywhere."""

from datetime import UTC, datetime, timedelta

import duckdb
import nigh
import pytest
from duck import one, refusal, rows
from servers import ROOT

CALLS = [
    "nigh_estimate({0})",
    "nigh_bounds({0})",
    "nigh_quantile({0}, 0.5)",
    "nigh_quantile({0}, [0.5])",
    "nigh_top({0})",
    "nigh_top_bytes({0})",
    "nigh_count({0}, 'ada')",
    "nigh_contains({0}, 'ada')",
    "nigh_union({0}, {0})",
    "nigh_intersect({0}, {0})",
    "nigh_subtract({0}, {0})",
    "nigh_info({0})",
    "nigh_merge({0})",
    "nigh_to_datasketches({0})",
    "nigh_from_datasketches({0})",
]


def filled(sketch, values):
    sketch.update(values)
    return sketch


@pytest.mark.parametrize("call", CALLS)
def test_a_null_sketch_gives_null(db, call):
    assert one(db, f"select {call.format('null')}") is None
    db.execute("create table t as select null::blob as s from range(3)")
    assert set(rows(db, f"select {call.format('s')} from t")) == {(None,)}


def test_nulls_among_other_rows(db):
    db.execute(
        """
        create table t as select n, nullif(n % 4, 0) x, if(n % 3 = 0, null, columns('^s_')) from
            range(5000) rows(n), (select nigh_topk(i) s_top, nigh_bloom(i, 99) s_seen,
            nigh_tdigest(i) s_values, nigh_theta(i) s_set from (values (1), (1), (2)) t(i))
        """.replace("columns('^s_'))", r"columns('^s_.*')) as '\0'")
    )
    query = """
        select n, nigh_count(s_top, x), nigh_contains(s_seen, x), nigh_quantile(s_values, x // 3),
            nigh_quantile(s_values, if(x = 1, null, [0, x // 3])), nigh_bounds(s_set),
            nigh_bounds(s_set).low, len(nigh_top(s_top)), nigh_info(s_top).parameters['k'],
            nigh_estimate(nigh_union(s_set, if(x = 1, null, s_set)))
        from t
    """
    alone = ({"low": 2, "high": 2}, 2, 2, "10")
    expected = [
        (None, None, None, [1, None], *alone, 2),
        (2, True, 1, None, *alone, None),
        (1, True, 1, [1, 1], *alone, 2),
        (0, False, 2, [1, 2], *alone, 2),
    ]
    for n, *answers in rows(db, query):
        assert tuple(answers) == (expected[n % 4] if n % 3 else (None,) * 9)


def test_empty_sketches_have_answers(db):
    query = "select nigh_estimate(nigh_hll(x)), nigh_quantile(nigh_tdigest(x), 0.5), "
    query += (
        "nigh_top(nigh_topk(x)), nigh_count(nigh_countmin(x), 1), nigh_contains(nigh_bloom(x), 1)"
    )
    assert rows(db, f"{query} from (select null::int x)") == [(0, None, [], 0, False)]


@pytest.mark.parametrize("call", CALLS)
def test_a_damaged_blob_is_an_error(db, call):
    file = filled(nigh.Theta(), range(50)).to_bytes()
    flipped = file[:40] + bytes([file[40] ^ 1]) + file[41:]
    name = call.partition("(")[0]
    for damaged in (b"", b"NIGH", b"not a sketch, but long", file[:-1], file + b"\0", flipped):
        assert f"{name}: " in refusal(db, f"select {call.format('$1')}", damaged)


def test_a_damaged_blob_is_found_after_its_sound_copy_and_try_skips_it(db):
    file = filled(nigh.HyperLogLog(), range(50)).to_bytes()
    damaged = file[:40] + bytes([file[40] ^ 1]) + file[41:]
    db.execute(
        "create table t as select if(n = 4000, ?, ?) s from range(5000) t(n)", [damaged, file]
    )
    assert "checksum" in refusal(db, "select nigh_estimate(s) from t")
    assert "checksum" in refusal(db, "select nigh_merge(s) from t")
    assert one(db, "select count(try(nigh_estimate(s))) from t") == 4999


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("nigh_estimate(nigh_tdigest(1))", "a t-digest sketch has no count of distinct items"),
        ("nigh_quantile(nigh_hll(1), 0.5)", "a hyperloglog sketch has no quantiles"),
        ("nigh_top(nigh_countmin(1))", "has no heaviest items"),
        ("nigh_count(nigh_hll(1), 1)", "cannot tell how often"),
        ("nigh_contains(nigh_theta(1), 1)", "cannot tell which items"),
        ("nigh_quantile(nigh_tdigest(1), 99)", "99 is no quantile from 0 to 1"),
        ("nigh_quantile(nigh_tdigest(1), [0.5, 'nan'::double])", "NaN is no quantile"),
        (r"nigh_top(nigh_topk('\xFF'::blob))", "nigh_top_bytes"),
        ("nigh_union(nigh_hll(1), nigh_theta(1))", "differ in kind"),
        ("nigh_union(nigh_hll(1), nigh_hll(1, {seed: 7}))", "differ in seed"),
        ("nigh_union(nigh_bloom(1, 100), nigh_bloom(1, 900))", "capacity: 100 and 900"),
        ("nigh_intersect(nigh_hll(1), nigh_hll(1))", "cannot be intersected"),
        ("nigh_subtract(nigh_bloom(1), nigh_bloom(1))", "cannot be subtracted"),
        (
            "nigh_merge(s) from (select nigh_hll(1) s union all select nigh_topk(1))",
            "differ in kind",
        ),
    ],
)
def test_a_mismatch_is_an_error(db, query, complaint):
    assert complaint in refusal(db, f"select {query}")


def test_a_file_of_groups_is_no_sketch(db):
    groups = nigh.Groups(nigh.HyperLogLog())
    assert "several groups" in refusal(db, "select nigh_estimate(?)", groups.to_bytes())


def test_retention_by_set_operations(db):
    db.execute(
        """
        create table days as select day, nigh_theta(user) users, list(user) exact
        from range(40) days(day), range(500) users(user) where hash(day, user) % 3 = 0 group by day
        """
    )
    query = """
        select nigh_estimate(nigh_union(a.users, b.users)), a.exact, b.exact,
            nigh_estimate(nigh_intersect(a.users, b.users)),
            nigh_estimate(nigh_subtract(a.users, b.users))
        from days a join days b on b.day in (0, a.day + 1)
    """
    found = rows(db, query)
    assert len(found) == 79
    for either, a, b, both, gone in found:
        a, b = set(a), set(b)
        assert (either, both, gone) == (len(a | b), len(a & b), len(a - b))


@pytest.mark.parametrize("capacity", [1000, 400_000])
def test_a_filter_answers_as_in_python_however_it_reaches_the_rows(db, capacity):
    filters = [filled(nigh.Bloom(capacity, 0.01), range(g, 2 * capacity, 2)) for g in (0, 1)]
    db.execute("create table filters (g int, filter blob)")
    db.executemany("insert into filters values (?, ?)", enumerate(it.to_bytes() for it in filters))
    db.execute("create table probes as select n, n // 2 % 2 as g from range(260000) rows(n)")
    even, odd = (it.contains_many(range(260_000)) for it in filters)
    query = "select count_if(nigh_contains({}, n)) from probes"
    assert one(db, query.format("?"), filters[0].to_bytes()) == sum(even)
    assert one(db, query.format("(select filter from filters where g = 1)")) == sum(odd)
    assert one(db, query.format("(select [filter] from filters where g = 1)[1]")) == sum(odd)
    # DuckDB copies each of these to one address in turn.
    assert one(db, query.format("filter") + ", filters") == sum(even) + sum(odd)
    joined = sum((odd if n // 2 % 2 else even)[n] for n in range(260_000))
    assert one(db, query.format("filter") + " join filters using (g)") == joined


def test_sketches_of_every_kind_and_layout_answer(db):
    items = ["ada", "ben", "ada"]
    for layout in ("native", "redis"):
        counter = filled(nigh.HyperLogLog(layout=layout), items).to_bytes()
        digest = filled(nigh.TDigest(layout=layout), [1, 2, 9]).to_bytes()
        top = filled(nigh.TopK(1, layout=layout), items).to_bytes()
        cuckoo = filled(nigh.Cuckoo(100, layout=layout), items).to_bytes()
        query = (
            "select nigh_estimate($1), nigh_quantile($2, 1), nigh_top($3), nigh_count($4, 'ada'), "
        )
        query += "nigh_contains($4, 'cai'), nigh_info($4).layout"
        bound = 2 if layout == "native" else None
        listed = [{"item": "ada", "count": 2, "low": bound, "high": bound}]
        assert rows(db, query, counter, digest, top, cuckoo) == [(2, 9, listed, 2, False, layout)]


def test_info_is_pythons(db):
    stored = sorted((ROOT / "crates/nigh/tests/fixtures").glob("*.nigh"))
    files = [path.read_bytes() for path in stored]
    files = [file for file in files if file[5] not in (62, 63)]  # A profile, and groups.
    assert len(files) > 18
    for file in files:
        info, expected = one(db, "select nigh_info(?)", file), nigh.from_bytes(file)._info()
        parameters = {name.replace("-", "_") for name in info.pop("parameters")}
        assert set(info) | parameters == set(expected)
        assert all(info[name] == expected[name] for name in set(info) - parameters)


def test_a_window_answers_for_its_own_latest_time(db):
    def window(sketch, items, hours):
        ring = nigh.Windowed(sketch, timedelta(hours=2), clock="event")
        ring.update(items, [datetime(2020, 1, 2, hour, tzinfo=UTC) for hour in hours])
        return ring.to_bytes()

    users = window(nigh.HyperLogLog(), ["ada", "ben", "cai"], [1, 5, 6])
    later = window(nigh.HyperLogLog(), ["dan"], [6])
    counts = window(nigh.CountMin(), ["ada", "ada", "ada"], [1, 5, 6])
    query = "select nigh_estimate($1), nigh_estimate(nigh_union($1, $2)), nigh_count($3, 'ada'), "
    query += "(select nigh_estimate(nigh_merge(s)) from unnest([$1, $2]) t(s)), nigh_info($1).kind"
    assert rows(db, query, users, later, counts) == [(2, 3, 2, 3, "windowed")]


def test_functions_work_in_a_schema_that_is_stored(db):
    db.execute(
        "create table t (s blob check (nigh_estimate(s) > 1), n bigint as (nigh_estimate(s)))"
    )
    assert rows(db, "insert into t select nigh_hll([1, 2]) returning n") == [(2,)]
    with pytest.raises(duckdb.ConstraintException):
        db.execute("insert into t select nigh_hll(1)")


def test_a_blob_goes_to_the_server_and_back(db, client):
    file = one(db, "select nigh_hll(n) from range(100) rows(n)")
    client.execute_command("SKETCH.IMPORT", "users", file)
    client.execute_command("DISTINCT.ADD", "users", 99, 100)
    assert (
        one(db, "select nigh_estimate(?)", client.execute_command("SKETCH.EXPORT", "users")) == 101
    )


def test_a_large_file_that_is_damaged_is_an_error(db):
    file = bytearray(filled(nigh.Bloom(400_000, 0.01), range(400_000)).to_bytes())
    query = "select count_if(nigh_contains(?, n)) from range(5000) rows(n)"
    assert one(db, query, bytes(file)) == 5000
    file[len(file) // 2] ^= 1
    assert "checksum" in refusal(db, query, bytes(file))
