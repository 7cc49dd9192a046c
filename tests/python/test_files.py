"""Parquet, Arrow and compressed files from other programs, against DuckDB's exact answers."""

import bz2
import gzip
import json
import lzma
import os
import random
import subprocess
import zipfile

import duckdb
import pyarrow
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest
from servers import built

ROWS = """
    select n::bigint * 7919 % 1200 - 600 as id,
        case when n % 11 > 0 then 'user-' || (n * n % 900) end as name,
        md5((n % 50)::text)::uuid as uid, n % 3 = 0 as flag, (n % 700 / 8)::double as ms,
        (n % 40 / 4)::decimal(9, 2) as price, date '2026-01-01' + (n % 5)::int as day,
        timestamp '2026-01-01' + to_seconds(n) as at, {'land': 'L' || n % 7, 'n': n % 4} as place,
        list_transform(range(n % 3), lambda i: {'tag': 't' || (n + i) % 9}) as marks
    from range(30000) rows(n)
"""
KEYS = ["id", "name", "uid", "flag", "price", "day", "place.land"]
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]


def run(*words, **options):
    command = [built("NIGH_BIN"), *map(str, words)]
    return subprocess.run(command, capture_output=True, timeout=120, check=False, **options)


def answer(*words, **options):
    done = run(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*words):
    done = run(*words)
    assert (done.returncode, done.stdout) == (2, b""), done
    return done.stderr.decode()


def exact(query):
    return duckdb.sql(f"with t as ({ROWS}) {query}").fetchall()


@pytest.fixture(scope="module")
def table():
    duckdb.sql("set arrow_lossless_conversion = true")
    return duckdb.sql(ROWS).to_arrow_table()


def write(writer, table, path):
    flags = table.schema.get_field_index("flag")
    table = table.set_column(flags, "flag", pyarrow.array([n % 3 == 0 for n in range(len(table))]))
    match writer.split():
        case ["duckdb", *options]:
            options = "".join(f", {option.replace('=', ' ')}" for option in options)
            duckdb.sql(f"copy ({ROWS}) to '{path}' (format parquet, row_group_size 4096{options})")
        case ["pyarrow", "plain"]:
            pyarrow.parquet.write_table(table, path, use_dictionary=False, data_page_version="2.0")
        case ["pyarrow", codec]:
            pyarrow.parquet.write_table(table, path, compression=codec, row_group_size=7000)
        case ["feather", codec]:
            coded = table.set_column(1, "name", table["name"].dictionary_encode())
            pyarrow.feather.write_feather(coded, path, compression=codec, chunksize=9000)
        case ["stream"]:
            with pyarrow.ipc.new_stream(path, table.schema) as stream:
                stream.write_table(table)
    return path


WRITERS = ["duckdb", "duckdb parquet_version=v2", "pyarrow plain", "feather lz4", "stream"]


@pytest.mark.parametrize("writer", WRITERS)
def test_answers_equal_duckdbs(writer, table, tmp_path):
    file = write(writer, table, tmp_path / "data")
    for key in KEYS:
        counted = f"select {key}::text, count(*) from t where {key} is not null group by 1"
        top = answer("top", "-k", 2000, "-c", key, file)
        assert {row["item"]: row["count"] for row in top} == dict(exact(counted)), key
    tags = exact("select tag, count(*) from (select unnest(marks).tag as tag from t) group by 1")
    top = answer("top", "-c", "marks.tag", file)
    assert {row["item"]: row["count"] for row in top} == dict(tags)
    medians = answer("quantiles", "-q", "0.5", "-c", "ms", "--by", "day", file)
    by_day = exact("select day::text, quantile_disc(ms, 0.5) from t group by 1 order by 1")
    assert [(row["group"], row["value"]) for row in medians] == by_day
    hours = answer("distinct", "-c", "flag", "-c", "uid", "--time", "at", "--bucket", "1h", file)
    assert [(row["group"], row["estimate"]) for row in hours] == exact(
        "select strftime(\"at\", '%Y-%m-%dT%H:00:00Z'), count(distinct (flag, uid)) from t "
        "group by 1 order by 1"
    )
    profile = {row["column"]: row for row in answer("profile", file)}
    assert [profile[name]["type"] for name in ["id", "ms", "at"]] == ["integer", "number", "time"]
    assert [(profile["name"]["nulls"],)] == exact("select count(*) from t where name is null")
    assert "cast" in refusal("distinct", "-c", "ms", file)
    assert '"place.land"' in refusal("distinct", file)


@pytest.mark.parametrize("codec", CODECS)
def test_a_table_gives_the_same_sketch_as_parquet_and_as_csv(codec, table, tmp_path):
    duckdb.sql(f"copy ({ROWS}) to '{tmp_path}/t.csv'")
    parquet = write(f"pyarrow {codec}", table, tmp_path / "t.parquet")
    for command in ["distinct", "top"]:
        saved = []
        for file in [parquet, tmp_path / "t.csv"]:
            answer(command, "-c", "id", "-c", "name", "--save", tmp_path / "s.nigh", file)
            saved.append((tmp_path / "s.nigh").read_bytes())
        assert saved[0] == saved[1]


def test_a_partitioned_folder_and_a_pipe(table, tmp_path):
    duckdb.sql(f"copy ({ROWS}) to '{tmp_path}/t' (format parquet, partition_by (day, flag))")
    rows = answer("distinct", "-c", "name", "--by", "day,flag", tmp_path / "t")
    query = "select [day::text, flag::text], count(distinct name) from t group by 1 order by 1"
    assert [(row["group"], row["estimate"]) for row in rows] == exact(query)
    packed = gzip.compress(write("duckdb", table, tmp_path / "one").read_bytes())
    assert answer("distinct", "-c", "day", input=packed)[0]["estimate"] == 5


def test_a_long_value_of_a_dictionary_is_not_expanded(tmp_path):
    values = pyarrow.array(["x" * 400_000, "y"])
    column = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0, 1] * 500_000, "int8"), values)
    pyarrow.parquet.write_table(pyarrow.table({"a": column}), tmp_path / "t", store_schema=False)
    assert answer("distinct", "-c", "a", tmp_path / "t")[0]["estimate"] == 2


@pytest.mark.parametrize("writer", ["pyarrow none", "pyarrow snappy", "feather uncompressed"])
def test_a_cut_or_mutated_file_gives_an_error_and_no_panic(writer, table, tmp_path):
    whole, chance = write(writer, table[:40], tmp_path / "t").read_bytes(), random.Random(1)
    file, refused = tmp_path / "damaged.parquet", 0
    for kept in [0, 3, 8, len(whole) // 2, len(whole) - 1]:
        file.write_bytes(whole[:kept])
        assert "damaged.parquet" in refusal("profile", file)
    for _ in range(int(os.environ.get("NIGH_MUTATIONS", "150"))):
        changed = bytearray(whole)
        for _ in range(3):
            changed[chance.randrange(len(whole))] = chance.choice([0, 1, 127, 128, 255])
        file.write_bytes(changed)
        done = run("profile", file)
        assert done.returncode in (0, 2) and b"panic" not in done.stderr, done
        refused += done.returncode == 2
    assert refused > 20


def test_a_page_or_footer_that_claims_gigabytes_is_refused(tmp_path):
    file = tmp_path / "t"
    column = pyarrow.table({"a": ["x" * 3_000_000]})
    pyarrow.parquet.write_table(column, file, use_dictionary=False, data_page_version="1.0")
    whole = file.read_bytes()
    # The page's second field is its size, in four bytes. Five can say 2^31 - 1.
    assert whole[4] == whole[6] == 0x15 and whole[9] >= 128 > whole[10]
    # Its third, the compressed size, gives that byte back.
    shorter = bytes([0x15, whole[12] - 2])
    file.write_bytes(whole[:7] + b"\xfe\xff\xff\xff\x0f" + shorter + whole[13:])
    assert "limit is 512 MiB" in refusal("distinct", "-c", "a", file)
    file.write_bytes(whole[:-8] + b"\xff\xff\xff\xf0PAR1")
    assert "footer" in refusal("distinct", "-c", "a", file)


def packed_by_arrow(codec):
    return lambda text: pyarrow.compress(text, codec, asbytes=True)


PACKERS = {
    "xz": lzma.compress,
    "lzma": lambda text: lzma.compress(text, lzma.FORMAT_ALONE),
    "bz2": bz2.compress,
    "lz4": packed_by_arrow("lz4"),
    "br": packed_by_arrow("brotli"),
}


@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_text_is_read_whole_or_refused(extension, tmp_path):
    text = "".join(f"{n}\n" for n in range(60_000)).encode()
    file, packed = tmp_path / f"n.{extension}", PACKERS[extension](text)
    copies = 1 if extension in ("lzma", "br") else 2
    file.write_bytes(packed * copies)
    assert run("quantiles", file).stdout.startswith(b"count\t%d\n" % (60_000 * copies))
    for kept in [0, 5, 7, 40, len(packed) // 2, len(packed) - 4, len(packed) - 1]:
        file.write_bytes(packed[:kept])
        assert file.name in refusal("distinct", file), kept


def test_a_zip_archive_is_a_folder_and_other_formats_are_named(table, tmp_path):
    with zipfile.ZipFile(tmp_path / "t", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("day=2/b.csv.gz", gzip.compress(b"id\nb\n"))
        archive.writestr("day=1/a.csv", "id\na\n")
        archive.writestr("__MACOSX/._a.csv", "junk")
    assert run("dedup", "-c", "id", tmp_path / "t").stdout == b"id\na\nb\n"
    assert answer("distinct", "-c", "day", tmp_path / "t")[0]["estimate"] == 2
    with zipfile.ZipFile(tmp_path / "t", "a") as archive:
        archive.writestr("[Content_Types].xml", "")
    assert "workbook" in refusal("distinct", tmp_path / "t")
    pyarrow.orc.write_table(table.select(["id"]), tmp_path / "t")
    assert "ORC" in refusal("distinct", tmp_path / "t")
