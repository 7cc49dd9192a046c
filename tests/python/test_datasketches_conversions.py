"""KLL, t-digest and frequent items come in from the `datasketches` package, and t-digests go back."""

import base64
import json
import pickle
import struct
import subprocess
from collections import Counter

import datasketches as ds
import nigh
import numpy as np
import pytest
from servers import built

SIZES = [0, 1, 2, 150, 100_000]
SHARES = np.linspace(0, 1, 101)
KLLS = {"double": ds.kll_doubles_sketch, "float": ds.kll_floats_sketch, "int": ds.kll_ints_sketch}
DIGESTS = {"double": ds.tdigest_double, "float": ds.tdigest_float}
TYPES = {"double": np.float64, "float": np.float32, "int": np.int32}


def numbers(count, values="double", seed=1):
    return (np.random.default_rng(seed).lognormal(8, 1, count) - 2000).astype(TYPES[values])


def filled(sketch, values):
    for value in values:
        sketch.update(value)
    return sketch


def rank_error(quantile, values):
    """The furthest that the share of any answer is from the one asked, beyond one value."""
    values, answers = np.sort(values), [quantile(float(share)) for share in SHARES]
    below, through = (np.searchsorted(values, answers, side) for side in ("left", "right"))
    asked = SHARES * len(values)
    return max(0, np.max(below - asked) - 1, np.max(asked - through) - 1) / len(values)


def assert_holds(digest, values):
    assert isinstance(digest, nigh.TDigest) and len(digest) == len(values)
    if len(values):
        assert (digest.min(), digest.max()) == (values.min(), values.max())
        assert rank_error(digest.quantile, values) <= digest.info()["error"] < 0.2


@pytest.mark.parametrize("values", KLLS)
@pytest.mark.parametrize("count", SIZES)
def test_a_kll_sketch_keeps_its_answers_and_states_its_error(values, count):
    data = numbers(count, values)
    theirs = filled(KLLS[values](200), data.tolist())
    ours = nigh.from_datasketches(theirs.serialize(), values=values)
    stated = theirs.normalized_rank_error(True) if theirs.is_estimation_mode() else 0
    assert ours.info()["error"] == pytest.approx(stated)
    assert_holds(ours, data)
    for share in [0.123, 0.5037, 0.987] if count else []:
        assert ours.quantile(share) == theirs.get_quantile(share, True)


def test_longs_come_from_a_kll_sketch_of_items():
    data = np.arange(-3000, 3000) * 2**33
    image = filled(ds.kll_items_sketch(200), data.tolist()).serialize(ds.PyLongsSerDe())
    assert_holds(nigh.from_datasketches(image, values="long"), data)


def test_the_error_of_the_coarsest_source_survives_merges_and_pickles():
    parts = [numbers(20_000, seed=seed) * seed for seed in range(1, 9)]
    total = nigh.TDigest(0.001)
    for part in parts:
        theirs = filled(ds.kll_doubles_sketch(800), part[:10_000])
        theirs.merge(filled(ds.kll_doubles_sketch(40), part[10_000:]))
        total |= nigh.TDigest.from_datasketches(theirs.serialize(), values="double")
    total = pickle.loads(pickle.dumps(total))
    assert total.info()["error"] >= ds.kll_doubles_sketch(40).normalized_rank_error(False)
    assert_holds(total, np.concatenate(parts))


@pytest.mark.parametrize("values", DIGESTS)
@pytest.mark.parametrize("count", SIZES)
def test_a_t_digest_comes_in(values, count):
    data = numbers(count, values)
    image = filled(DIGESTS[values](200), data.tolist()).serialize()
    ours = nigh.from_datasketches(image, values=values)
    assert ours == nigh.from_datasketches(image)
    assert_holds(ours, data)
    assert count < 100_000 or rank_error(ours.quantile, data) < 0.005


@pytest.mark.parametrize("form", [1, 2])
def test_the_reference_forms_come_in_as_the_package_reads_them(form):
    centroids = [(1, 0.1), (3, 2.0), (8, 5.5), (3, 7.0), (1, 9.7)]
    head, each = [(">IdddI", ">dd"), (">Iddf4xH", ">ff")][form - 1]
    image = struct.pack(head, form, 0.1, 9.7, 100, len(centroids))
    image += b"".join(struct.pack(each, *centroid) for centroid in centroids)
    theirs, ours = ds.tdigest_double.deserialize(image), nigh.from_datasketches(image)
    assert (len(ours), ours.min(), ours.max()) == (theirs.get_total_weight(), 0.1, 9.7)
    assert ours.cdf(5.5) == theirs.get_rank(5.5) == 0.5


@pytest.mark.parametrize("layout", ["native", "redis"])
@pytest.mark.parametrize("count", SIZES)
def test_a_t_digest_goes_out(layout, count):
    data, ours = numbers(count), nigh.TDigest(layout=layout)
    ours.update(data)
    theirs = ds.tdigest_double.deserialize(ours.to_datasketches())
    merged = ds.tdigest_double(200)
    merged.merge(theirs)
    assert theirs.get_total_weight() == merged.get_total_weight() == count
    if count:
        assert (merged.get_min_value(), merged.get_max_value()) == (data.min(), data.max())
        assert rank_error(theirs.get_quantile, data) <= ours.info()["error"]
    assert_holds(nigh.from_datasketches(ours.to_datasketches()), data)


@pytest.mark.parametrize("count", [0, 1, 30_000])
@pytest.mark.parametrize("slot_bits", [3, 6, 11])
@pytest.mark.parametrize(
    ("values", "serde"), [("string", None), ("long", ds.PyLongsSerDe), ("int", ds.PyIntsSerDe)]
)
def test_frequent_items_keep_true_bounds(values, serde, slot_bits, count):
    def stream(seed):
        ids = (np.random.default_rng(seed).zipf(1.2, count) % 2**31 - 3).tolist()
        return ids if serde else [f"é{it}" for it in ids]

    def imported(items):
        if serde:
            theirs = filled(ds.frequent_items_sketch(slot_bits), items)
            image = theirs.serialize(serde())
        else:
            theirs = filled(ds.frequent_strings_sketch(slot_bits), items)
            image = theirs.serialize()
        return theirs, nigh.from_datasketches(image, values=values)

    theirs, ours = imported(stream(1))
    rows = theirs.get_frequent_items(ds.frequent_items_error_type.NO_FALSE_NEGATIVES)
    assert {(it.item, it.low, it.high) for it in ours.top()} == {
        (str(item), low, high) for item, _, low, high in rows
    }

    ours.update(stream(2))
    ours |= imported(stream(3))[1]
    small = nigh.TopK(5, 0.1)
    small.update(stream(4))
    truth = Counter(map(str, stream(1) + stream(2) + stream(3) + stream(4)))
    for merged in [ours | small, small | ours]:
        merged = nigh.from_bytes(merged.to_bytes())
        listed = {it.item: it for it in merged.top()}
        assert all(it.low <= truth[item] <= it.high for item, it in listed.items())
        unlisted = max((truth[item] for item in truth.keys() - listed), default=0)
        assert unlisted <= merged.info()["unlisted_bound"]


def test_every_other_family_is_named():
    def one(sketch, *more):
        sketch.update(1, *more)
        return sketch

    serde = ds.PyIntsSerDe()
    tuples = one(ds.update_tuple_sketch(ds.AccumulatorPolicy()), 1).compact()
    for name, image in [
        ("CPC", one(ds.cpc_sketch(11)).serialize()),
        ("REQ", one(ds.req_floats_sketch(12)).serialize()),
        ("Quantiles", one(ds.quantiles_doubles_sketch(128)).serialize()),
        ("Count-Min", one(ds.count_min_sketch(3, 8)).serialize()),
        ("VarOpt", one(ds.var_opt_sketch(8)).serialize(serde)),
        ("VarOpt union", ds.var_opt_union(8).serialize(serde)),
        ("EBPPS", one(ds.ebpps_sketch(8)).serialize(serde)),
        ("Density", ds.density_sketch(8, 2, ds.GaussianKernel()).serialize()),
        ("Tuple", tuples.serialize(serde)),
        ("postgresql-hll", bytes.fromhex("128b7f8895a3f5af28cafe")),
        ("hex text of a postgresql-hll", rb"\x128b7f8895a3f5af28cafe"),
        (
            "base64 text of a DataSketches HLL",
            base64.b64encode(ds.hll_sketch(12).serialize_compact()),
        ),
    ]:
        for reader in [nigh.from_datasketches, nigh.from_bytes]:
            with pytest.raises(nigh.Error, match=name):
                reader(image)


def test_the_type_of_values_is_asked_for():
    image = filled(ds.kll_floats_sketch(200), [1.5, 2.5]).serialize()
    for reader in [nigh.from_datasketches, nigh.from_bytes]:
        with pytest.raises(ValueError, match="`values` as float or int"):
            reader(image)
    with pytest.raises(ValueError, match="choose from float, double, int, long, string"):
        nigh.from_datasketches(image, values="real")


def test_the_commands_read_what_is_converted(tmp_path):
    def run(words):
        command = [built("NIGH_BIN"), *words.split()]
        return subprocess.run(
            command, input="3\n", capture_output=True, text=True, cwd=tmp_path, check=False
        )

    (tmp_path / "kll").write_bytes(filled(ds.kll_ints_sketch(200), [1, 2, 3, 4, 5]).serialize())
    (tmp_path / "top").write_bytes(filled(ds.frequent_strings_sketch(6), "33a3").serialize())
    assert "--values" in run("quantiles --load kll").stderr
    assert "--values" in run("inspect top").stderr
    assert "--load" in run("quantiles --values int").stderr
    assert json.loads(run("quantiles --json --load kll --values int").stdout)[0]["value"] == 3
    assert run("top -k 1 --load top --values string").stdout == "3\t3\t3\t3\n"
    assert run("query top --values string").stdout == "3\t3\n"
    assert run("convert kll --values int --format datasketches -o digest").returncode == 0
    assert ds.tdigest_double.deserialize((tmp_path / "digest").read_bytes()).get_quantile(0.5) == 3
    assert "not a top-k" in run("convert top --values string --format datasketches -o x").stderr
