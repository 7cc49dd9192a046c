"""Starts Valkey and Redis with nigh's module, alone or as a cluster, on loopback."""

import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import redis
from servers import built, free_port, program, running, wait_until

HOSTS = ["valkey", "redis"]
SLOTS = 16384


@dataclass
class Engine:
    name: str
    port: int
    process: subprocess.Popen
    client: redis.Redis
    folder: Path

    def call(self, *words):
        """Gives the RESP2 reply as it came, without redis-py's conversions."""
        return self.client.execute_command(*words)

    def info(self, section="default"):
        return self.fields("INFO", section)

    def fields(self, *words):
        lines = self.call(*words).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def is_synced_replica(self):
        return self.info("replication").get("master_link_status") == "up"


def plain_client(port, **options):
    client = redis.Redis("127.0.0.1", port, protocol=2, socket_timeout=60, retry=None, **options)
    client.response_callbacks.clear()
    return client


@contextmanager
def engine(name, *flags, options=(), folder=None):
    """Yields a "valkey" or "redis". `options` go to the module; `folder` holds its files."""
    with ExitStack() as stack:
        folder = Path(folder or stack.enter_context(TemporaryDirectory()))
        port = free_port()
        command = [program(f"{name}-server"), "--bind", "127.0.0.1", "--port", port]
        command += ["--save", "", "--repl-diskless-sync-delay", 0, *flags]
        command += ["--loadmodule", Path(built("NIGH_MODULE")).resolve(), *options]
        process = stack.enter_context(running(command, cwd=folder))
        node = Engine(name, port, process, stack.enter_context(plain_client(port)), folder)
        # Valkey also installs itself as redis-server.
        assert node.info("server").get("server_name", "redis") == name, f"{command[0]} is no {name}"
        yield node


@contextmanager
def cluster(primaries=3, replicas=3, name="valkey", flags=()):
    """Yields the nodes, primaries first. Replica `i` follows primary `i % primaries`."""
    with ExitStack() as stack:
        nodes = []
        for _ in range(primaries + replicas):
            bus_port = free_port()
            own = ["--cluster-enabled", "yes", "--cluster-port", bus_port]
            own += ["--cluster-node-timeout", 5000, "--repl-ping-replica-period", 1]
            node = stack.enter_context(engine(name, *own, *flags))
            node.call("CLUSTER", "SET-CONFIG-EPOCH", len(nodes) + 1)
            for earlier in nodes:
                earlier.call("CLUSTER", "MEET", "127.0.0.1", node.port, bus_port)
            nodes.append(node)
        for index, node in enumerate(nodes[:primaries]):
            first, end = (SLOTS * share // primaries for share in (index, index + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        wait_until(lambda: all(is_formed(node, nodes) for node in nodes), "the cluster has formed")
        for index, node in enumerate(nodes[primaries:]):
            node.call("CLUSTER", "REPLICATE", nodes[index % primaries].call("CLUSTER", "MYID"))
        wait_until(lambda: all(map(Engine.is_synced_replica, nodes[primaries:])), "replicas sync")
        wait_until(
            lambda: all(
                node.call("CLUSTER", "NODES").count(b"slave") == replicas for node in nodes
            ),
            "every node knows the replicas",
        )
        yield nodes


def is_formed(node, nodes):
    known = node.call("CLUSTER", "NODES")
    return (
        len(known.splitlines()) == len(nodes)
        and b"handshake" not in known
        and node.fields("CLUSTER", "INFO")["cluster_state"] == "ok"
    )
