"""An application that never stops writing moves from Redis to nigh, by each route of the manual."""

import re
import threading
from contextlib import contextmanager

import pytest
import redis
from engines import HOSTS, any_server, engine, plain_client, replica_of
from migrations import migrate, url
from servers import ROOT, nigh_server, wait_until

# In these, @ is the item. The filter `large` takes 25 MB, and `growing` grows many times.
MERGEABLE = ["BF.ADD large @", "BF.ADD small @", "PFADD visitors @", "SADD members @"]
ANY = [*MERGEABLE, "BF.ADD growing @", "CF.ADD cuckoo @", "CMS.INCRBY counts @ 1"]
REFUSE_WRITES = "CONFIG SET min-replicas-to-write 99 min-replicas-max-lag 10"


class Application(threading.Thread):
    """Writes new items to `port`. After an error it connects again, and sends that item again."""

    def __init__(self, label, port, writes):
        super().__init__(daemon=True)
        self.label, self.port, self.writes = label, port, writes
        self.acknowledged = []
        self.attempts = 0
        self.last_port = None
        self.is_stopping = False

    def run(self):
        while not self.is_stopping:
            port = self.port
            try:
                with plain_client(port) as client:
                    while port == self.port and not self.is_stopping:
                        self.write(client, f"{self.label}-{len(self.acknowledged)}")
                        self.last_port = port
            except (redis.ConnectionError, redis.ResponseError):
                continue

    def write(self, client, item):
        self.attempts += 1
        for command in self.writes:
            client.execute_command(*command.replace("@", item).split())
        self.acknowledged.append(item)

    def wait_for_writes(self):
        wait_until(lambda: self.last_port == self.port, "the application has connected")
        goal = len(self.acknowledged) + 100
        wait_until(lambda: len(self.acknowledged) >= goal, "the application has written")


@contextmanager
def application(label, port, writes):
    running = Application(label, port, writes)
    running.start()
    try:
        running.wait_for_writes()
        yield running
    finally:
        running.is_stopping = True
        running.join(60)


@contextmanager
def old_server():
    with engine("redis") as old:
        old.say("BF.RESERVE large 0.01 19000000")
        old.say("BF.RESERVE small 0.001 1000000")
        old.say("CF.RESERVE cuckoo 1000000")
        old.say("CMS.INITBYDIM counts 500000 2")
        yield old


def assert_has(call, items, writes):
    questions = [("BF.MEXISTS", "large"), ("BF.MEXISTS", "small"), ("SMISMEMBER", "members")]
    if writes == ANY:
        questions += [("BF.MEXISTS", "growing"), ("CF.MEXISTS", "cuckoo"), ("CMS.QUERY", "counts")]
    for question in questions:
        lost = [
            item for item, found in zip(items, call(*question, *items), strict=True) if not found
        ]
        assert lost == [], question
    assert call("PFADD", "visitors", *items) == 0


def test_with_a_pause():
    with old_server() as old, nigh_server() as port, plain_client(port) as new:
        source, target = url(old.port), url(port)
        with application("a", old.port, ANY) as app:
            old.say("PFADD short-lived a")
            # It may skip the large filter, which never rests.
            migrate(source, target, code=None)
            old.say("DEL short-lived")
            app.wait_for_writes()

            old.say("CLIENT PAUSE 600000 WRITE")
            wait_until(lambda: old.info("clients")["blocked_clients"] == "1", "a write is held")
            old.say(REFUSE_WRITES)
            migrate(source, target, "--replace", "--delete")
            migrate(source, target, "--verify")
            app.port = port
            old.say("CLIENT KILL TYPE normal")
            app.wait_for_writes()
        assert_has(new.execute_command, app.acknowledged, ANY)
        assert new.execute_command("EXISTS", "short-lived") == 0


def steps_with_a_pause():
    """The lines of that route in the manual."""
    manual = (ROOT / "docs/redisbloom.md").read_text()
    return re.search(r"## Switching over\n.*?```sh\n(.*?)```", manual, re.DOTALL)[1].splitlines()


@pytest.mark.parametrize("name", [*HOSTS, "nigh"])
def test_with_a_pause_that_ends_too_soon(name):
    writes = ["SADD members @", "BF.ADD small @"]
    with (
        any_server(name) as old_port,
        nigh_server() as port,
        plain_client(old_port) as old,
        plain_client(port) as new,
        application("a", old_port, writes) as app,
    ):
        for step in steps_with_a_pause():
            if step.startswith("# Point the application"):
                # The pause ends before the application has moved, which gets to try some writes.
                old.execute_command("CLIENT", "UNPAUSE")
                goal = app.attempts + 20
                wait_until(lambda goal=goal: app.attempts >= goal, "the application has tried")
                app.port = port
            match step.split("#")[0].split():
                case ["redis-cli", "-h", "old", *words]:
                    old.execute_command(*words)
                case ["nigh", "migrate", "--from", _, "--to", _, *flags]:
                    migrate(url(old_port), url(port), *flags, code=0 if flags else None)
                case words:
                    assert words == []
        app.wait_for_writes()
        items = app.acknowledged[:]
        assert all(new.execute_command("SMISMEMBER", "members", *items))
        assert all(new.execute_command("BF.MEXISTS", "small", *items))


def test_with_a_merge():
    with old_server() as old, nigh_server() as port, plain_client(port) as new:
        source, target = url(old.port), url(port)
        with application("a", old.port, MERGEABLE) as first:
            with application("b", old.port, MERGEABLE) as second:
                migrate(source, target, "--merge")
                # For a while, each server takes the writes of one instance.
                for app in (first, second):
                    app.wait_for_writes()
                    app.port = port
                    app.wait_for_writes()
                old.say(REFUSE_WRITES)
                migrate(source, target, "--merge", "--verify", code=1)
                assert "0 copied, 4 merged" in migrate(source, target, "--merge").stderr
                migrate(source, target, "--merge", "--verify")
            first.wait_for_writes()
        assert_has(new.execute_command, first.acknowledged + second.acknowledged, MERGEABLE)


def test_with_a_failover_onto_the_module():
    with old_server() as old, application("a", old.port, ANY) as app, replica_of(old) as new:
        app.wait_for_writes()
        wait_until(lambda: "state=online" in old.info("replication")["slave0"], "it is online")
        old.call("FAILOVER", "TO", "127.0.0.1", new.port)
        wait_until(lambda: new.info("replication")["role"] == "master", "the roles have changed")
        app.port = new.port
        app.wait_for_writes()
        app.is_stopping = True
        app.join(60)
        assert_has(new.call, app.acknowledged, ANY)
        assert old.info("replication")["role"] == "slave"
