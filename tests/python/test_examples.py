"""Each example runs at a small size, gives a sound result, and leaves other keys alone."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from xml.etree import ElementTree

import pytest
from exporter import exporter
from servers import ROOT, built, free_port


def launch(name, *options):
    command = [sys.executable, ROOT / "examples" / name, *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture
def run(client, port):
    """Runs an example, and gives the words of each line below the heading."""

    def run(name, *options):
        theirs = {b"visitors": b"1", b"nigh-example:mine": b"2"}
        for key, value in theirs.items():
            client.set(key, value)
        done = launch(name, "--host", "127.0.0.1", "--port", port, *options)
        assert (done.returncode, done.stderr) == (0, "")
        assert {key: client.get(key) for key in client.scan_iter()} == theirs
        return [line.split() for line in done.stdout.splitlines()[1:]]

    return run


def test_unique_visitors(run):
    rows = run("unique_visitors.py", "--visits", 2000)
    assert [row[0] for row in rows] == [*(f"day-{day}" for day in range(1, 31)), "month"]
    for _, exact, estimate, _, set_bytes, sketch_bytes in rows:
        assert int(estimate) == pytest.approx(int(exact), rel=3 * 0.0081)
        assert int(sketch_bytes) < 13_000 < int(set_bytes)
    # 60,000 draws from 20,000 people miss e^-3 of them.
    assert int(rows[-1][1]) == pytest.approx(19_004, rel=0.01)


def test_bloom_fill(run, tmp_path):
    chart = tmp_path / "chart.svg"
    rows = run("bloom_fill.py", "--capacity", 10_000, "--chart", chart)
    rates = {(name, fill): float(rate[:-1]) for name, fill, rate, _ in rows}
    left_out = {(name, fill): int(count) for name, fill, _, count in rows if int(count)}
    # 20,000 probes measure 1% to a standard deviation of 0.07%.
    assert max(rates[name, "50%"] for name in ["scaling", "NONSCALING"]) < 0.1
    assert rates["scaling", "150%"] == pytest.approx(0.5, abs=0.21)
    assert rates["NONSCALING", "100%"] == pytest.approx(1, abs=0.21)
    assert left_out == {("NONSCALING", "150%"): pytest.approx(4950, rel=0.02)}
    assert ElementTree.parse(chart).getroot().tag.endswith("svg")


def test_shown_articles(run):
    rows = run("shown_articles.py", "--articles", 200)
    assert [row[-3:] for row in rows[:7]] == [
        [str(copies > 0), str(copies), "False"] for copies in [0, 1, 0, 1, 2, 1, 0]
    ]
    summary = " ".join(word for row in rows[7:] for word in row)
    assert "remembers 200 of 200" in summary and "expires 30 days" in summary
    # Eight slots, each in use with the chance 200/1184, each matching one item in 2,047.
    assert float(re.search(r"([\d.]+)%", summary)[1]) == pytest.approx(0.066, abs=0.103)


def test_latency_percentiles(run):
    rows = run("latency_percentiles.py", "--requests", 50_000)
    layouts = [[layout, name] for layout in ["redis", "native"] for name in ["p50", "p95", "p99"]]
    assert [row[:2] for row in rows] == layouts
    theory = {"p50": 20.09, "p95": 104.05, "p99": 205.68}
    for layout, name, exact, estimate, _, _ in rows:
        assert float(exact) == pytest.approx(theory[name], rel=0.05)
        tolerance = 0.005 if layout == "native" else 0.05
        assert float(estimate) == pytest.approx(float(exact), rel=tolerance)


def start_service(stack, port):
    """Gives a function that sends it a request from an address."""
    command = [sys.executable, ROOT / "examples/page_views.py", "--port", str(port)]
    command += ["--http-port", "0", "--limit", "5"]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    own_port = int(process.stdout.readline().rpartition(":")[2])

    def request(view=None, address="127.0.0.1"):
        source = (address, 0)
        with closing(http.client.HTTPConnection("127.0.0.1", own_port, 60, source)) as link:
            link.request(*("POST", "/views", json.dumps(view)) if view else ("GET", "/report"))
            response = link.getresponse()
            return response.status, json.load(response), response.headers["Retry-After"]

    return request


def test_page_views(port):
    def view(number, **others):
        page = "/sale" if number % 3 else "/"
        return {"id": f"v{number}", "page": page, "device": "phone", "load_ms": number} | others

    with ExitStack() as stack:
        first, second = start_service(stack, port), start_service(stack, port)
        assert first()[1] == {"p99_ms": {"desktop": None, "phone": None}, "trending": {}}
        for wrong in [
            {"device": "tv"},
            {"load_ms": "nan"},
            {"id": 7},
            {"page": "\ud800"},
            {"x": 1},
        ]:
            assert first(view(1, **wrong))[0] == 400
        replies = [send(view(number))[1] for number in [1, 2] for send in [first, second]]
        assert replies == ["counted", "repeated"] * 2
        assert first(view(3))[1] == "counted"
        status, _, seconds = second(view(400))
        assert status == 429 and 0 < int(seconds) <= 12
        assert second(view(400), "127.0.0.2")[1] == "counted"
        p99, trending = {"desktop": None, "phone": 400}, {"/sale": 3, "/": 1}
        assert first()[1] == second()[1] == {"p99_ms": p99, "trending": trending}
    with exporter(port, "load=views:load:{device}", "trending=views:pages") as export:
        series = export.scrape()
    assert (series["load", "phone", "0.99"], series["trending", "/sale"]) == (400, 3)


def test_a_missing_server_is_reported_in_one_line():
    done = launch("shown_articles.py", "--port", free_port())
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "nigh serve" in done.stderr


def test_cube(run):
    rows = run("cube.py", "--extension", built("NIGH_DUCKDB"))
    assert [row[0] for row in rows] == ["DE", "IN", "NG"]
    for _, exact, served, p99 in rows:
        assert int(served) == pytest.approx(int(exact), rel=3 * 0.0081)
        # The p99 of a log-normal distribution is e^(4 + 2.326).
        assert int(p99) == pytest.approx(559, rel=0.1)
