"""The extension's aggregates, in each of the ways that DuckDB runs one, against exact answers."""

import json

import duck
import duckdb
import nigh
import numpy as np
import pytest
from duck import one, refusal, rows

# DuckDB gives a thread 122,880 rows at a time. A few groups are huge, and most are tiny.
EVENTS = """
    create table events as
    select n, floor(pow(3000, hash(n, 1) % 10000 / 10000))::int as land,
        if(n % 11 = 0, null, 'user-' || hash(n, 2) % 90000) as user,
        floor(pow(500, hash(n, 3) % 10000 / 10000))::int as page, hash(n, 4) % 100000 / 8 as ms
    from range(300000) rows(n)
"""
FILLINGS = {
    "nigh_hll({})": nigh.HyperLogLog,
    "nigh_hll({}, 0.05)": lambda: nigh.HyperLogLog(error=0.05),
    "nigh_hll({}, {{seed: 7, error: 0.05}})": lambda: nigh.HyperLogLog(error=0.05, seed=7),
    "nigh_hll({}, {{layout: 'redis'}})": lambda: nigh.HyperLogLog(layout="redis"),
    "nigh_theta({})": nigh.Theta,
    "nigh_theta({}, 0.05)": lambda: nigh.Theta(error=0.05),
    "nigh_tdigest({})": nigh.TDigest,
    "nigh_tdigest({}, 0.05)": lambda: nigh.TDigest(error=0.05),
    "nigh_tdigest({}, {{compression: 50}})": lambda: nigh.TDigest(compression=50),
    "nigh_topk({})": nigh.TopK,
    "nigh_topk({}, 3)": lambda: nigh.TopK(3),
    "nigh_topk({}, 3, 0.01)": lambda: nigh.TopK(3, error=0.01),
    "nigh_countmin({})": nigh.CountMin,
    "nigh_countmin({}, 0.01, 0.1)": lambda: nigh.CountMin(error=0.01, probability=0.1),
    "nigh_countmin({}, 0.01, {{conservative: true}})": lambda: nigh.CountMin(
        error=0.01, conservative=True
    ),
    "nigh_bloom({}, 1e3, 0.01)": lambda: nigh.Bloom(1000, 0.01),
    "nigh_bloom({}, 1000, 0.01, {{seed: 7}})": lambda: nigh.Bloom(1000, 0.01, seed=7),
}


@pytest.fixture(scope="module")
def events():
    with duck.connect() as db:
        db.execute(EVENTS)
        yield db


def filled(sketch, values):
    sketch.update(values)
    return sketch


@pytest.mark.parametrize("call", FILLINGS)
def test_settings_and_values_give_pythons_sketch(db, call):
    values = [n % 40 for n in range(100)]
    file = one(db, f"select {call.format('n % 40')} from range(100) rows(n)")
    assert file == filled(FILLINGS[call](), values).to_bytes()


@pytest.mark.parametrize("call", FILLINGS)
def test_a_group_of_nulls_has_an_empty_sketch(db, call):
    query = f"select {call.format('x')} from (values (1, 5), (2, null), (2, null)) t(g, x) "
    query += "group by g order by g"
    assert rows(db, query)[1] == (FILLINGS[call]().to_bytes(),)
    assert one(db, f"select {call.format('null')}") == FILLINGS[call]().to_bytes()


def test_no_rows_give_an_empty_sketch_unless_its_settings_are_unknown(db):
    calls = "nigh_hll(n) {0}, nigh_hll(n, 0.05) {0}, nigh_merge(n::text::blob) {0}"
    expected = [(nigh.HyperLogLog().to_bytes(), None, None)]
    assert rows(db, f"select {calls.format('')} from range(0) rows(n)") == expected
    never = calls.format("filter (n < 0)")
    assert rows(db, f"select {never} from range(9) rows(n) group by n % 1") == expected
    assert rows(db, "select nigh_hll(n) from range(0) rows(n) group by n") == []


@pytest.mark.parametrize("call", [it for it in FILLINGS if "hll" in it or "bloom" in it])
def test_threads_and_groups_do_not_change_the_bytes(events, call):
    query = f"select {call.format('user')}, list(user) from events group by rollup (land // 10)"
    for file, users in rows(events, query):
        assert file == filled(FILLINGS[call](), users).to_bytes()


@pytest.mark.parametrize(("name", "error"), [("nigh_hll", 0.0081), ("nigh_theta", 0.016)])
def test_distinct_counts_and_their_roll_ups_meet_the_error(events, name, error):
    exact = rows(
        events, "select count(distinct user) from events group by rollup (land) order by land"
    )
    direct = f"select {name}(user) s, land from events group by rollup (land)"
    cube = f"select land, {name}(user) as cell from events group by land, n % 7"
    merged = f"select nigh_merge(cell) s, land from ({cube}) group by rollup (land)"
    for query in (direct, merged):
        query = f"select nigh_estimate(s), unnest(nigh_bounds(s)) from ({query}) order by land"
        (estimate, low, high), true = np.array(rows(events, query)).T, np.array(exact)[:, 0]
        assert np.all(abs(estimate - true) <= 4 * error * true)
        assert np.all(estimate[true < 100] == true[true < 100])
        assert np.mean((low <= true) & (true <= high)) > 0.95


def test_a_roll_up_has_the_bytes_of_the_sketch_of_its_rows(events):
    cube = "select nigh_hll(user) as cell from events group by land"
    whole = one(events, "select nigh_hll(user) from events")
    assert one(events, f"select nigh_merge(cell) from ({cube} union all select null)") == whole


def test_quantiles_and_their_roll_ups_meet_the_error(events):
    shares = [0, 0.01, 0.5, 0.99, 1]
    exact = rows(
        events, "select list(ms order by ms) from events group by land // 9 order by min(n)"
    )
    direct = "select nigh_tdigest(ms) s, min(n) n from events group by land // 9"
    cube = "select land, nigh_tdigest(ms) s, min(n) n from events group by land"
    for query in (direct, f"select nigh_merge(s) s, min(n) n from ({cube}) group by land // 9"):
        query = f"select nigh_quantile(s, {shares}), nigh_info(s).items from ({query}) order by n"
        for (found, count), (values,) in zip(rows(events, query), exact, strict=True):
            assert (found[0], found[-1], count) == (values[0], values[-1], len(values))
            ranks = np.searchsorted(values, found)
            assert np.all(abs(ranks - np.array(shares) * count) <= 0.01 * count + 1)


@pytest.mark.parametrize("item", ["page::text", "page", "repeat('long/', page % 9) || page"])
def test_counts_of_items_are_exact_while_they_fit(events, item):
    counts = f"select land % 3 g, {item} item, count(*) n from events group by all"
    sketches = f"select land % 3 g, nigh_topk({item}, 5) top, nigh_countmin({item}) counts "
    sketches += "from events group by all"
    query = f"select n, nigh_count(top, item), nigh_count(counts, item) from ({counts}) "
    found = rows(events, f"{query} join ({sketches}) using (g)")
    assert len(found) > 1400
    assert all(n == of_top == of_counts for n, of_top, of_counts in found)
    for group, top in rows(events, f"select g, nigh_top(top) from ({sketches})"):
        exact = f"select item::text, n from ({counts}) where g = {group} order by n desc limit 5"
        assert [(row["item"], row["count"]) for row in top] == rows(events, exact)


FRAMES = [
    "",
    "partition by n % 3",
    "partition by n // 2",
    "rows unbounded preceding",
    "order by n",
    "order by n // 50 desc",
    "partition by n % 3 order by n rows between 40 preceding and 3 following",
    "order by n rows between 5 preceding and 2 preceding",
    "order by n rows between 9 preceding and 9 following exclude current row",
]


@pytest.mark.parametrize("mode", ["window", "separate"])
@pytest.mark.parametrize("frame", FRAMES)
def test_window_functions(db, frame, mode):
    # The second is DuckDB's plain way, which fills a new state for each row, as it must for ORDER BY.
    db.execute(f"set debug_window_mode = '{mode}'")
    count = 2500 if mode == "window" else 200
    db.execute(
        f"create table t as select n, nullif(hash(n) % 60, 0) x, nigh_hll(x) cell "
        f"from range({count}) rows(n) group by n"
    )
    calls = ["x)", "distinct x)", "x) filter (n % 5 < 2)"]
    for call in calls + ["x order by x desc)"] * (mode == "separate"):
        exact = f"count(distinct x) {'filter (n % 5 < 2)' * ('filter' in call)} over w"
        query = f"select nigh_estimate(nigh_hll({call} over w) = {exact} as ok from t"
        assert one(db, f"select count_if(ok) from ({query} window w as ({frame}))") == count
    query = f"""
        select coalesce(nigh_estimate(nigh_merge(cell) over w), 0) = count(distinct x) over w
            and coalesce(nigh_estimate(nigh_theta(x, 0.05) over w), 0) = count(distinct x) over w
            and nigh_quantile(nigh_tdigest(x) over w, 1) is not distinct from max(x) over w
            and nigh_info(nigh_topk(x) over w).items = count(x) over w as ok
        from t window w as ({frame})
    """
    assert one(db, f"select count_if(ok) from ({query})") == count


def test_a_window_over_groups_that_have_become_sketches(db):
    window = "over (order by n // 3000 range 2 preceding)"
    query = f"select n // 3000 as day, nigh_hll(n, 0.06) {window} s from range(15000) rows(n)"
    found = rows(db, f"select distinct * from ({query}) order by day")
    spans = [range(3000 * max(day - 2, 0), 3000 * (day + 1)) for day in range(5)]
    assert [file for _, file in found] == [
        filled(nigh.HyperLogLog(error=0.06), span).to_bytes() for span in spans
    ]


@pytest.mark.parametrize(
    "call", ["user order by ms", "distinct user", "distinct user order by user"]
)
def test_ordered_and_distinct_aggregates(events, call):
    same = f"nigh_hll({call}) = nigh_hll(user) as ok"
    assert one(events, f"select {same} from events")
    assert one(events, f"select bool_and(ok) from (select {same} from events group by land)")


def test_groups_that_spill_to_disk(tmp_path):
    with duck.connect(memory_limit="60MB", threads=2, temp_directory=str(tmp_path)) as db:
        db.execute(
            f"set enable_profiling = 'json'; set profiling_output = '{tmp_path}/profile.json'"
        )
        groups = """
            select nigh_hll(n) users, nigh_topk(n % 2, 1, 0.5) top
            from range(600000) rows(n) group by repeat('key', 100) || n % 200000
        """
        query = f"select count_if(nigh_estimate(users) = 3 and nigh_top(top)[1].count = 3) from ({groups})"
        assert one(db, query) == 200_000
        assert (
            json.loads((tmp_path / "profile.json").read_text())["system"]["peak_temp_dir_size"] > 0
        )


def test_results_past_the_memory_limit_are_an_error():
    with duck.connect(memory_limit="20MB", threads=1, temp_directory="") as db:
        file = filled(nigh.Bloom(100_000, 0.001), range(100_000)).to_bytes()
        db.execute("create table t as select ? as filter", [file])
        cells = "(select filter, n from t, range(2000) rows(n))"
        for query in [
            f"select nigh_union(filter, if(n < 0, null, filter)) from {cells}",
            f"select nigh_merge(filter) from {cells} group by n",
        ]:
            with pytest.raises(duckdb.OutOfMemoryException):
                db.execute(f"create table u as {query}")
        assert one(db, "select nigh_contains(filter, 7) from t")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("nigh_hll(n, 0)", "nigh_hll: the standard error must be"),
        ("nigh_hll(n, 14)", "error must be"),
        ("nigh_hll(n, 1e-30)", "error must be"),
        ("nigh_hll(n, 'nan'::double)", "error must be"),
        ("nigh_hll(n, 'small')", '"error" must be a number'),
        ("nigh_hll(n, [0.1])", '"error" must be a number'),
        ("nigh_hll(n, null)", '"error" must not be NULL'),
        ("nigh_hll(n, {error: null})", '"error" must not be NULL'),
        ("nigh_hll(n, 0.1, 0.1)", "further settings go in a struct"),
        ("nigh_hll(n, 0.1, {error: 0.1})", '"error" is given twice'),
        ("nigh_hll(n, (0.1, 7))", "needs its name"),
        ("nigh_hll(n, {eror: 0.1})", 'no setting "eror"'),
        ("nigh_hll(n, {k: 3})", "k does not apply to a hyperloglog"),
        ("nigh_hll(n, {layout: 'other'})", "choose from native"),
        ("nigh_hll(n, {layout: 1})", '"layout" must be text'),
        ("nigh_topk(n, {layout: 'redis'})", 'no setting "layout"'),
        ("nigh_countmin(n, {conservative: 1})", "true or false"),
        ("nigh_topk(n, 0)", "nigh_topk: "),
        ("nigh_topk(n, -1)", '"k" must be a whole number'),
        ("nigh_topk(n, 0.01)", '"k" must be a whole number'),
        ("nigh_topk(n, 4294967297)", '"k" must be a whole number'),
        ("nigh_topk(n, 4000000000)", "nigh_topk: "),
        ("nigh_bloom(n, 0, 0.01)", "capacity"),
        ("nigh_bloom(n, 0.01, 1000)", '"capacity" must be a whole number'),
        ("nigh_bloom(n, 1e10, 0.001)", "a BLOB holds 4 GiB"),
        ("nigh_bloom(n, 18446744073709551615, 0.5)", "nigh_bloom: "),
        ("nigh_countmin(n, 1e-9)", "nigh_countmin: "),
        ("nigh_tdigest(n, 1e-12)", "nigh_tdigest: "),
        ("nigh_topk(n, 1 + n % 2)", '"k" must be the same in every row'),
        ("nigh_topk(n, nullif(3, 3 + n))", '"k" must be the same in every row'),
        ("nigh_topk(n, {k: 1 + n % 2})", '"k" must be the same in every row'),
        ("nigh_topk(n, 1 + n // 2048)", "the settings must be the same in every row"),
    ],
)
def test_bad_settings_are_refused(db, call, complaint):
    assert complaint in refusal(db, f"select {call} from range(5000) rows(n)")


def test_a_named_argument_is_not_taken_for_another(db):
    with pytest.raises(duckdb.BinderException):
        db.execute("select nigh_countmin(1, probability := 0.001)")


def test_settings_that_differ_between_threads_are_refused(db):
    parts = " union all ".join(f"select n, {k} as k from range(9) rows(n)" for k in (2, 3))
    assert "the same in every row" in refusal(db, f"select nigh_topk(n, k) from ({parts})")


def test_settings_may_be_parameters_and_columns(db):
    expected = filled(nigh.TopK(3), range(5)).to_bytes()
    assert one(db, "select nigh_topk(n, ?) from range(5) rows(n)", 3) == expected
    assert one(db, "select nigh_topk(n, k) from range(5) rows(n), (select 3 as k)") == expected
