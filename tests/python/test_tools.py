"""redis-cli, redis-benchmark and node-redis."""

import os
import subprocess

from servers import ROOT, built, program


def run(*command, **options):
    words = [program(command[0]), *map(str, command[1:])]
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_redis_cli_pipes_scans_and_finds_big_keys(client, port):
    commands = "".join(f"BF.ADD filter:{number % 100} item{number}\r\n" for number in range(20_000))
    assert "errors: 0, replies: 20000" in run("redis-cli", "-p", port, "--pipe", input=commands)
    found = run("redis-cli", "-p", port, "--scan", "--pattern", "filter:*").split()
    assert sorted(found) == sorted(f"filter:{number}" for number in range(100))

    client.set("text", "x" * 500)
    client.sadd("set", "a", "b", "c")
    report = run("redis-cli", "-p", port, "--bigkeys")
    assert "Sampled 102 keys" in report
    assert "has 500 bytes" in report and "has 3 members" in report and "100 MBbloom--" in report
    assert "filter:" in run("redis-cli", "-p", port, "--memkeys")


def test_redis_benchmark(client, port):
    benchmark = ["redis-benchmark", "-p", port, "-q", "-n", 4000]
    report = run(*benchmark, "-t", "ping,set,get,sadd")
    assert report.count("requests per second") == 5 and "WARNING" not in report
    client.cms().initbydim("counts", 100, 2)
    run(*benchmark, "-P", 16, "-r", 1000, "CMS.INCRBY", "counts", "item:__rand_int__", 1)
    # It may send a few more than it was asked to.
    assert client.execute_command("CMS.QUERY", "counts", "x")[0] > 0
    assert client.info("commandstats")["cmdstat_cms.incrby"]["calls"] >= 4000


def test_node_redis(port):
    variables = {"NIGH_PORT": str(port), "NIGH_NODE_PACKAGE": built("NIGH_NODE_PACKAGE")}
    script = ROOT / "tests/node/families.test.mjs"
    report = run("node", "--test", "--test-reporter=tap", script, env=os.environ | variables)
    assert "# pass 24" in report and "# fail 0" in report
