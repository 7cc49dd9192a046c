"""Filters that are asked in their files."""

import pickle
import re
from datetime import timedelta
from pathlib import Path

import nigh
import pytest

ITEMS = [*range(0, 4000, 7), None, "ada"]


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize(
    "new",
    [
        nigh.Bloom,
        nigh.ScalableBloom,
        nigh.CountingBloom,
        nigh.Cuckoo,
        lambda n: nigh.Bloom(n, layout="redis"),
    ],
)
def test_it_answers_as_the_loaded_filter_even_once_its_file_is_replaced(new, compress, tmp_path):
    path, held = tmp_path / "held.nigh", new(2_000_000)
    held.update(range(2000))
    held.save(path, compress=compress)
    assert nigh.load(path) == held
    mapped = pickle.loads(pickle.dumps(nigh.load(path, mmap=True)))
    new(10).save(path)
    assert mapped.contains_many(ITEMS) == held.contains_many(ITEMS)
    assert (7 in mapped, "ada" in mapped, None in mapped) == (True, False, False)
    assert (mapped.kind, mapped.info()) == (held.kind, held.info())


def test_a_map_gives_values_and_a_counting_filter_copies(tmp_path):
    nigh.Bloomier({"fig": 3}).save(tmp_path / "map")
    assert nigh.load(tmp_path / "map", mmap=True).get_many(["fig", None]) == [3, None]
    held = nigh.Cuckoo(10)
    held.update(["a", "a"])
    held.save(tmp_path / "held")
    assert nigh.load(tmp_path / "held", mmap=True).count("a") == 2


def test_an_uncompressed_filter_takes_no_memory_of_the_process_s_own(tmp_path):
    def own_bytes():
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    held = nigh.Bloom(40_000_000)
    held.update(range(1000))
    held.save(tmp_path / "held", compress=False)
    before, mapped = own_bytes(), nigh.load(tmp_path / "held", mmap=True)
    assert sum(mapped.contains_many(range(100_000))) == 1000
    assert own_bytes() - before < held.nbytes / 4


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "other"
    with pytest.raises(FileNotFoundError, match="other"):
        nigh.load(path, mmap=True)
    for sketch in [nigh.HyperLogLog(), nigh.RecentFilter(10, 0.01, timedelta(hours=1))]:
        sketch.save(path)
        with pytest.raises(TypeError, match="without mmap"):
            nigh.load(path, mmap=True)
    for data in [b"", nigh.Bloom(10).to_bytes()[:-1]]:
        path.write_bytes(data)
        with pytest.raises(nigh.CorruptError):
            nigh.load(path, mmap=True)
