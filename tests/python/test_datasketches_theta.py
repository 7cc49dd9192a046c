"""Theta sketches move to and from Apache DataSketches, by the server and by the shell."""

import json
import struct
import subprocess

import datasketches
import pytest
from redis import ResponseError
from servers import built

SIZES = [0, 1, 3, 3000, 300_000]


def items_of(count):
    """They have every length up to 70 bytes, and some are not ASCII."""
    return [f"{number}{'é/x'[number % 3] * (number % 33)}" for number in range(count)]


def sketch_of(items, **options):
    sketch = datasketches.update_theta_sketch(**options)
    for item in items:
        sketch.update(item)
    return sketch


def add(client, key, items):
    client.execute_command("THETA.RESERVE", key)
    for start in range(0, len(items), 10_000):
        client.execute_command("THETA.ADD", key, *items[start : start + 10_000])


def export(client, key):
    return client.execute_command("SKETCH.EXPORT", key, "FORMAT", "DATASKETCHES")


def load(client, key, image, items="TEXT"):
    options = ["FORMAT", "DATASKETCHES", "ITEMS", items, "REPLACE"]
    client.execute_command("SKETCH.IMPORT", key, image, *options)


def nigh(*words, **options):
    command = [built("NIGH_BIN"), *map(str, words)]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


@pytest.mark.parametrize("count", SIZES)
def test_the_same_strings_give_the_same_sketch(client, count):
    items = [*items_of(count), ""]
    theirs = sketch_of(items).compact()
    add(client, "ours", items)
    assert export(client, "ours") == theirs.serialize()

    ours = datasketches.compact_theta_sketch.deserialize(export(client, "ours"))
    assert ours.get_estimate() == theirs.get_estimate()
    assert datasketches.theta_jaccard_similarity.jaccard(ours, theirs)[1] == 1


@pytest.mark.parametrize("count", SIZES)
def test_every_form_of_image_is_imported(client, count):
    theirs = sketch_of(items_of(count))
    add(client, "ours", items_of(count))
    ordered, unordered = theirs.compact(), theirs.compact(False)
    for image in [ordered.serialize(), ordered.serialize(True), unordered.serialize()]:
        load(client, "theirs", image)
        assert client.execute_command("THETA.COUNT", "theirs") == round(theirs.get_estimate())
        assert float(client.execute_command("THETA.JACCARD", "ours", "theirs")[0]) == 1
        assert export(client, "theirs") == ordered.serialize()


@pytest.mark.parametrize("count", SIZES)
def test_the_shell_moves_them_both_ways(tmp_path, count):
    theirs = sketch_of(items_of(count)).compact()
    (tmp_path / "theirs.bin").write_bytes(theirs.serialize(True))
    lines = "".join(f"{item}\n" for item in items_of(count)).encode()
    nigh("build", "theta", "-o", "ours.nigh", input=lines, cwd=tmp_path)
    nigh("convert", "ours.nigh", "--format", "datasketches", "-o", "ours.bin", cwd=tmp_path)
    assert (tmp_path / "ours.bin").read_bytes() == theirs.serialize()

    rows = json.loads(
        nigh("compare", "--json", "--items=text", "ours.nigh", "theirs.bin", cwd=tmp_path)
    )
    estimates = {row["measure"]: row["estimate"] for row in rows}
    assert estimates["first"] == estimates["second"] == round(theirs.get_estimate())
    assert estimates["jaccard"] == 1


@pytest.mark.parametrize("options", [{"lg_k": 5}, {"lg_k": 15}, {"p": 0.01}])
def test_intersections_and_differences_agree_at_other_sizes(client, options):
    items = items_of(100_000)
    a, b = sketch_of(items[:70_000], **options), sketch_of(items[40_000:])
    load(client, "a", a.compact().serialize(True))
    load(client, "b", b.compact().serialize())
    both = datasketches.theta_intersection()
    both.update(a)
    both.update(b)
    for command, theirs in [
        ("THETA.INTERSTORE", both.get_result()),
        ("THETA.DIFFSTORE", datasketches.theta_a_not_b().compute(a, b)),
    ]:
        client.execute_command(command, command, "a", "b")
        assert export(client, command) == theirs.serialize()


def test_an_integer_matches_as_its_eight_bytes(client):
    ids = [0, 42, -1, 2**40]
    add(client, "ours", [struct.pack("<q", number) for number in ids])
    assert export(client, "ours") == sketch_of(ids).compact().serialize()


@pytest.mark.parametrize("count", SIZES[1:])
def test_the_same_integers_give_the_same_sketch(client, count):
    ids = [(number - 5) * 2**41 + number for number in range(count)]
    image = sketch_of(ids).compact().serialize()
    client.execute_command("THETA.RESERVE", "ours", "ITEMS", "INTEGERS")
    client.execute_command("THETA.ADD", "ours", *ids)
    load(client, "theirs", image, "INTEGERS")
    assert export(client, "ours") == image
    assert float(client.execute_command("THETA.JACCARD", "ours", "theirs")[0]) == 1


def test_javas_images_of_no_item_and_of_one_are_read(client):
    one = sketch_of(["a"]).compact().serialize()
    for java, ours in [
        (bytes.fromhex("01030300001e0000"), sketch_of([]).compact().serialize()),
        (one[:5] + b"\x3a" + one[6:], one),
    ]:
        load(client, "key", java)
        assert export(client, "key") == ours


def test_another_seed_or_a_cut_image_is_refused(client):
    for image, cause in [
        (sketch_of(["a"], seed=1).compact().serialize(), "another seed"),
        (sketch_of(items_of(99), seed=1).compact().serialize(True), "another seed"),
        (sketch_of(items_of(99)).compact().serialize(True)[:-1], "cut off"),
    ]:
        with pytest.raises(ResponseError, match=cause):
            load(client, "key", image)
    assert not client.exists("key")
