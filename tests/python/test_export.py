"""`nigh export` gives a server's own answers as sound series, or says that it cannot."""

import math
import signal
import socket
import subprocess
from contextlib import ExitStack

import kinds
import pytest
from engines import HOSTS, any_server, cluster, cluster_client, engine, plain_client
from exporter import exporter
from servers import built, free_port, running, wait_until

OMITTED = "nigh_export_omitted_keys"


def named(series, name):
    return {tuple(labels): value for (its, *labels), value in series.items() if its == name}


@pytest.mark.parametrize("name", ["nigh", *HOSTS])
def test_every_kind_gives_the_answer_of_its_own_command(name):
    with any_server(name) as port, plain_client(port) as client:
        call = client.execute_command
        kinds.create(call, "k:")
        for command in [
            "TDIGEST.CREATE k:td-window WINDOW 1h",
            "TDIGEST.ADD k:td-window 3 5 900",
            "TOPK.RESERVE k:topk-window 2 WINDOW 1h",
            "TOPK.INCRBY k:topk-window a 7 b 9 c 1",
            "TDIGEST.CREATE empty",
            "SET k:text words",
            "SADD k:set a",
        ]:
            call(*command.split())
        expected = {}
        for key in [*kinds.KINDS, "td-window", "topk-window"]:
            reply = call("SKETCH.INFO", f"k:{key}")
            info, family = dict(zip(reply[::2], reply[1::2], strict=True)), key.split("-")[0]
            if family == "td":
                values = call("TDIGEST.QUANTILE", f"k:{key}", 0.5, 0.9, 0.99)
                expected |= zip([(key, q) for q in ["0.5", "0.9", "0.99"]], values, strict=True)
            elif family == "topk":
                top = call("TOPK.LIST", f"k:{key}", "WITHCOUNT")
                expected |= zip([(key, it.decode()) for it in top[::2]], top[1::2], strict=True)
            elif family in ("pf", "distinct", "theta"):
                expected[key,] = call(family.upper() + "." * (key != "pf") + "COUNT", f"k:{key}")
            else:
                unfilled = {"bloomier": 1, "bf-window": info[b"items"] / 50}.get(key)
                expected[key,] = info[b"items"] if family == "cms" else unfilled or info[b"fill"]
        with exporter(port, "all=k:{key}", "none=empty", "gone=missing") as export:
            series, page = export.scrape(), export.get()[1]
        assert named(series, "all") == {key: float(value) for key, value in expected.items()}
        assert series["all", "td-window", "0.99"] == 900 and series["all", "topk-window", "b"] == 9
        assert list(map(math.isnan, named(series, "none").values())) == [True] * 3
        assert set(named(series, OMITTED).values()) == {0} and not named(series, "gone")
        assert "# TYPE none summary\n" in page and "# TYPE all untyped\n" in page


def test_a_window_that_has_passed_is_shown_empty(client, port):
    client.execute_command("DISTINCT.RESERVE", "uv", 0.01, "WINDOW", "100ms")
    client.execute_command("DISTINCT.ADD", "uv", "ada")
    client.execute_command("WINDOW.WRITE", "uv", "AT", 0, "DISTINCT.ADD", "ben", "cai")
    with exporter(port, "visitors=uv") as export:
        wait_until(lambda: export.scrape()["visitors",] == 0, "the window is empty")
        assert export.scrape()["nigh_export_dropped_events", "visitors"] == 2


def test_labels_stay_text_and_no_two_keys_or_items_share_a_series(client, port):
    texts = ["", "é", '"} 1\nfake{a="', "\\", "\\n", "\n", "\r\t\0", "\\xff", "a:b", "*", " "]
    others = {
        b"\xff": "\ufffdff",
        b"\xfe": "\ufffdfe",
        "\ufffdff".encode(): "\ufffdef\ufffdbf\ufffdbdff",
    }
    shown = {text.encode(): text for text in texts} | others
    client.execute_command("TOPK.RESERVE", "top", 50, "LAYOUT", "NATIVE")
    for count, value in enumerate(shown, 1):
        client.execute_command("TOPK.INCRBY", "top", value, count)
        client.pfadd(b"[u?]\\{x}:" + value, *range(count))
    client.pfadd("u\\{x}:other", "a")
    with exporter(port, "top=top", "users=[u?]\\{{{tag}}}:{page}") as export:
        series = export.scrape()
    counts = {text: count for count, text in enumerate(shown.values(), 1)}
    assert named(series, "top") == {(text,): count for text, count in counts.items()}
    assert named(series, "users") == {("x", text): count for text, count in counts.items()}


def test_the_limit_on_series_is_kept_and_shown_and_spares_other_metrics(client, port):
    for number in range(250):
        client.tdigest().create(f"lat:{number:03}")
    client.execute_command("TOPK.RESERVE", "top", 5)
    client.execute_command("TOPK.ADD", "top", "short", "long" * 2000)
    flags = ["--max-series", "101", "-q", "p50,0.5,99%"]
    with exporter(port, "latency=lat:{page}", "top=top", flags=flags) as export:
        series = export.scrape()
        assert export.scrape().keys() == series.keys()
        assert export.stop().count("latency has over 101 series") == 1
    wanted = [(f"{number:03}", quantile) for number in range(250) for quantile in ["0.5", "0.99"]]
    assert list(named(series, "latency")) == wanted[:101]
    assert (series[OMITTED, "latency", "limit"], series[OMITTED, "top", "limit"]) == (200, 1)
    assert named(series, "top") == {("short",): 1}


def test_a_server_that_is_down_or_silent_fails_the_scrape_until_it_is_back():
    port = free_port()
    with exporter(port, "users=u", flags=["--timeout", "1"], user=":hunter2@") as export:
        failures = [export.get(), export.get()]
        assert [status for status, _ in failures] == [503, 503] and "connect" in failures[0][1]
        assert export.get("/healthz")[0] == 200
        notes = export.stop()
        assert notes.count("a scrape failed") == 1 and "hunter2" not in notes + failures[0][1]
    with (
        exporter(port, "users=u", flags=["--timeout", "1"]) as export,
        running([built("NIGH_BIN"), "serve", "--port", port]) as server,
        plain_client(port) as client,
    ):
        client.execute_command("PFADD", "u", "ada")
        assert export.scrape()["users",] == 1
        server.send_signal(signal.SIGSTOP)
        assert export.get()[0] == 503
        server.send_signal(signal.SIGCONT)
        wait_until(lambda: export.get()[0] == 200, "it reads the server again")


def test_what_cannot_be_read_is_counted_or_fails_the_scrape():
    with engine("valkey") as node, engine("valkey", options=None) as bare:
        for command in ["PFADD u:a x", "PFADD u:b x", "ACL SETUSER some on nopass +@all ~u:a"]:
            node.say(command)
        with exporter(node.port, "users=u:{name}", user="some@") as export:
            assert export.scrape() == {
                ("users", "a"): 1,
                (OMITTED, "users", "limit"): 0,
                (OMITTED, "users", "unreadable"): 1,
            }
            node.say("DEL u:a")
            status, reason = export.get()
            assert status == 503 and "NOPERM" in reason
        with exporter(bare.port, "users=u:{name}") as export:
            status, reason = export.get()
            assert status == 503 and "nigh module" in reason


def test_idle_and_slow_peers_do_not_block_a_scrape(client, port):
    client.pfadd("u", "ada")
    with exporter(port, "users=u") as export, ExitStack() as stack:
        for start in [b"", b"GET /metr"] * 40:
            stack.enter_context(socket.create_connection(("127.0.0.1", export.port))).send(start)
        assert export.scrape()["users",] == 1


def test_a_cluster_is_read_whole_or_not_at_all():
    with cluster() as nodes, cluster_client(nodes[0]) as call:
        for number in range(1, 60):
            call("PFADD", f"u:{number}", *range(number))
        expected = {(str(number),): call("PFCOUNT", f"u:{number}") for number in range(1, 60)}
        with exporter(nodes[4].port, "users=u:{page}") as export:
            assert named(export.scrape(), "users") == expected
            # The exporter goes on through another node when the one of its URL has gone.
            nodes[4].process.kill()
            nodes[4].process.wait()
            for _ in range(2):
                assert named(export.scrape(), "users") == expected
            nodes[1].process.kill()
            nodes[1].process.wait()
            assert export.get()[0] == 503


@pytest.mark.parametrize(
    ("metrics", "complaint"),
    [
        ("lat:{a}", "NAME=PATTERN"),
        ("p-99=lat", "no metric's name"),
        ("nigh_export_omitted_keys=a", "own"),
        ("a=lat:*", "no *"),
        ("a=lat:{b", "no partner"),
        ("a={}", "no label's name"),
        ("a={__name__}", "no label's name"),
        ("a={b}:{b}", "taken"),
        ("a={quantile}", "taken"),
        ("a={b}{c}", "where {c} starts"),
        ("a=x a=y", "two metrics"),
    ],
)
def test_a_metric_that_could_give_unsound_series_is_refused(metrics, complaint, port):
    command = [built("NIGH_BIN"), "export", f"redis://127.0.0.1:{port}", "--listen=127.0.0.1:0"]
    command += [f"--metric={metric}" for metric in metrics.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2 and complaint in done.stderr


def test_it_listens_on_loopback_by_default():
    usage = subprocess.check_output([built("NIGH_BIN"), "export", "--help"], text=True)
    assert "[default: 127.0.0.1:9122]" in usage
