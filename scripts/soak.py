"""Loads a server with churn, snapshots, unread replies and large values, and watches its memory.

Build with `cargo build --release` first. It exits with 1 if the resident memory ever exceeds 1.25
times --maxmemory plus 64 MB, apart from what clients have in flight.
"""

import argparse
import contextlib
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

MB = 1 << 20
Command = Sequence[bytes | str | int]
outcomes: Counter[str] = Counter()


def frame(command: Command) -> bytes:
    words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")

    def receive(self) -> bytes:
        line = self.replies.readline()
        if not line:
            raise ConnectionError("the server closed the connection")
        if line.startswith(b"$") and int(line[1:]) >= 0:
            return self.replies.read(int(line[1:]) + 2)
        for _ in range(int(line[1:]) if line.startswith(b"*") else 0):
            self.receive()
        return line

    def run(self, commands: Iterable[Command]) -> None:
        frames = [frame(command) for command in commands]
        self.socket.sendall(b"".join(frames))
        for _ in frames:
            outcomes["refused for memory" if self.receive().startswith(b"-OOM") else "run"] += 1

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


def churn(client: Client, limit: int) -> None:
    """Fills the server with filters of one size, from 2 KB to 20 MB, and deletes most of them."""
    size, name = int(2000 * 10 ** random.uniform(0, 4)), random.getrandbits(30)
    keys = [f"churn:{name}:{number}" for number in range(min(limit // 2 // size, 20_000))]
    for start in range(0, len(keys), 200):
        run = keys[start : start + 200]
        client.run(["CMS.INITBYDIM", key, size // 4, 1] for key in run)
        # A merge touches every page.
        client.run(["CMS.MERGE", key, 1, key] for key in run)
    client.run([random.choice(["DEL", "UNLINK"]), key] for key in keys[::2])
    client.run(["PEXPIRE", key, random.randrange(1, 3000)] for key in keys[1::2])


def rewrite_during_a_snapshot(client: Client, limit: int) -> None:
    keys = [f"kept:{number}" for number in range(limit // 4 // MB)]
    client.run(["CMS.INITBYDIM", key, MB // 4, 1] for key in keys)
    client.run([["TOPK.RESERVE", "top", 1000, "LAYOUT", "NATIVE"], ["BGSAVE"]])
    client.run(["CMS.MERGE", key, 1, key] for key in keys)
    client.run(["EXPIRE", key, 60] for key in keys)
    members = [random.getrandbits(16) for _ in range(1000)]
    client.run([["SADD", "set", *members], ["TOPK.ADD", "top", *members]])
    if random.random() < 0.02:
        client.run([["FLUSHALL", "ASYNC"]])


def large_values(client: Client, limit: int) -> None:
    client.run([["SET", "large", b"x" * random.randrange(limit // 16, limit // 8)]])
    idlers = [Client(client.socket.getpeername()[1]) for _ in range(24)]
    for idler in idlers:
        idler.socket.sendall(frame([random.choice(["GET", "DUMP"]), "large"]))
    time.sleep(random.uniform(0, 2))
    for idler in idlers:
        idler.close()
    time.sleep(random.uniform(0, 4))


def keep_up(work: Callable[[Client, int], None], port: int, limit: int, end: float) -> None:
    while time.monotonic() < end:
        with contextlib.closing(Client(port)) as client:
            work(client, limit)
    outcomes["finished"] += 1


def number(text: str, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", text)[0])


def watch(server: subprocess.Popen[str], port: int, end: float) -> tuple[int, str]:
    """Gives the most resident memory beyond clients' requests, and the last INFO."""
    client, worst, then = Client(port), 0, ""

    def requests() -> int:
        client.socket.sendall(frame(["CLIENT", "LIST"]))
        return sum(map(int, re.findall(rb"qbuf=(\d+)", client.receive())))

    while time.monotonic() < end:
        before = requests()
        resident = number(Path(f"/proc/{server.pid}/status").read_text(), "VmRSS") * 1024
        resident -= max(before, requests())
        if resident > worst:
            client.socket.sendall(frame(["INFO", "memory"]))
            worst, then = resident, client.receive().decode()
        time.sleep(0.01)
    fields = ["used_memory", "used_memory_dataset", "mem_clients_normal"]
    print("at the peak, in MB:", {field: number(then, field) // MB for field in fields})
    client.socket.sendall(frame(["INFO"]))
    return worst, client.receive().decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nigh", default=Path(__file__).parents[1] / "target/release/nigh")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--megabytes", type=int, default=200, help="the server's --maxmemory")
    options = parser.parse_args()
    limit = options.megabytes * MB
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        flags = f"--port {port} --threads 4 --maxmemory {limit} --log-level warn"
        server = subprocess.Popen(
            [options.nigh, "serve", "--dir", folder, *flags.split()], text=True
        )
        try:
            time.sleep(1)
            end = time.monotonic() + options.seconds
            works = [churn] * 6 + [rewrite_during_a_snapshot, large_values]
            threads = [threading.Thread(target=keep_up, args=(w, port, limit, end)) for w in works]
            for thread in threads:
                thread.start()
            worst, info = watch(server, port, end)
            for thread in threads:
                thread.join()
            peak = number(Path(f"/proc/{server.pid}/status").read_text(), "VmHWM") * 1024
        finally:
            server.kill()
            server.wait()
    bound = limit * 5 // 4 + 64 * MB
    print(f"{number(info, 'rdb_saves')} snapshots, and commands: {dict(outcomes)}")
    print(
        f"resident: {worst // MB} MB, or {peak // MB} MB with requests; the bound is {bound // MB}"
    )
    sys.exit(worst > bound or outcomes["finished"] < len(works))


if __name__ == "__main__":
    main()
