"""The extension exchanges images with the `datasketches` package."""

import datasketches as ds
import pytest
from duck import one, refusal, rows

ITEMS = {"integers": ("n", int), "text": ("'user-' || n", "user-{}".format)}


def theirs(sketch, values):
    for value in values:
        sketch.update(value)
    return sketch


def hll_image(values):
    return theirs(ds.hll_sketch(12), values).serialize_compact()


def theta_image(values):
    return theirs(ds.update_theta_sketch(12), values).compact().serialize()


def hll_union(*images):
    return theirs(ds.hll_union(12), map(ds.hll_sketch.deserialize, images)).get_estimate()


def theta_union(*images):
    union = theirs(ds.theta_union(12), map(ds.compact_theta_sketch.deserialize, images))
    return union.get_result().get_estimate()


KINDS = {
    "hll": ("nigh_hll({}, {{layout: 'datasketches', items: '{}'}})", hll_image, hll_union),
    "theta": ("nigh_theta({}, {{items: '{}'}})", theta_image, theta_union),
}


@pytest.mark.parametrize("count", [1, 9, 700, 60_000])
@pytest.mark.parametrize("rule", ITEMS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_union_of_theirs_and_ours_counts_each_item_once(db, kind, rule, count):
    (call, image_of, their_union), (value, item) = KINDS[kind], ITEMS[rule]
    image = image_of(map(item, range(count)))
    cells = f"select {call.format(value, rule)} cell from range({count}) rows(n) group by n % 5"
    db.execute(f"create table cube as {cells}")
    imported = f"select nigh_from_datasketches(?, '{rule}')"
    query = f"select nigh_estimate(nigh_merge(cell)) from (from cube union all {imported})"
    assert one(db, query, image) == pytest.approx(count, rel=0.05)
    exported = [it for (it,) in rows(db, "select nigh_to_datasketches(cell) from cube")]
    assert their_union(image, *exported) == pytest.approx(count, rel=0.05)


@pytest.mark.parametrize("value", ["n::int", "n::hugeint", "n::double", "n::text", "[n]"])
def test_every_way_to_hold_an_integer_is_that_integer(db, value):
    ours = f"nigh_to_datasketches(nigh_theta({value}, {{items: 'integers'}}))"
    assert one(db, f"select {ours} from range(-5, 5) rows(n)") == theta_image(range(-5, 5))


def test_the_layout_takes_a_precision(db):
    ours = "nigh_to_datasketches(nigh_hll(1, {layout: 'datasketches', precision: 9}))"
    assert ds.hll_sketch.deserialize(one(db, f"select {ours}")).lg_config_k == 9


@pytest.mark.parametrize("kind", KINDS)
def test_the_rule_for_items_is_kept(db, kind):
    call, image_of, _ = KINDS[kind]
    image, text, integers = image_of(range(50)), call.format(1, "text"), call.format(1, "integers")
    unstated = "nigh_from_datasketches($1)"
    assert one(db, f"select nigh_estimate(nigh_union({unstated}, {unstated}))", image) == 50
    assert "items" in refusal(db, f"select nigh_union({unstated}, {integers})", image)
    assert "items" in refusal(db, f"select nigh_union({text}, {integers})")
    for grouping in ("", "group by n % 2"):
        words = call.format("if(n = 2500, 'ada', n::text)", "integers")
        assert "ada" in refusal(db, f"select {words} from range(3000) rows(n) {grouping}")


def test_other_families_come_in_by_conversion(db):
    kll = theirs(ds.kll_doubles_sketch(200), map(float, range(101))).serialize()
    query = "select nigh_quantile(nigh_from_datasketches(?, {values: 'double'}), 0.5)"
    assert one(db, query, kll) == 50
    frequent = theirs(ds.frequent_strings_sketch(6), "abaca").serialize()
    query = "select nigh_top(nigh_from_datasketches(?, {values: 'string'}))[1]"
    assert one(db, query, frequent) == {"item": "a", "count": 3, "low": 3, "high": 3}
    digest = one(db, "select nigh_to_datasketches(nigh_tdigest(n)) from range(101) rows(n)")
    assert ds.tdigest_double.deserialize(digest).get_quantile(0.5) == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("nigh_estimate($1)", "from_datasketches"),
        ("nigh_merge($1)", "from_datasketches"),
        ("nigh_from_datasketches($1, 'words')", "integers"),
        ("nigh_from_datasketches($1, {error: 0.1})", 'no setting "error"'),
        ("nigh_from_datasketches($1[:20])", "nigh_from_datasketches: "),
        ("nigh_to_datasketches(nigh_hll($1))", "layout"),
        ("nigh_hll($1, {items: 'integers'})", "items does not apply"),
    ],
)
def test_mistakes_name_the_way_out(db, query, complaint):
    assert complaint in refusal(db, f"select {query}", hll_image(range(50)))
