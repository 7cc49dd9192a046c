"""Starts real server processes on loopback. `scripts/test` builds them and sets the variables."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]


def built(variable):
    path = os.environ.get(variable)
    assert path and Path(path).is_file(), f"{variable} must name a built file: run scripts/test"
    return path


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run scripts/test"
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(holds, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


@contextmanager
def running(command, **options):
    """Runs a server in a new folder, unless `cwd` is given, and yields it once it is ready."""
    with TemporaryDirectory() as folder:
        log = Path(folder) / "output.log"
        with log.open("wb") as output:
            options = {"cwd": folder, "stdout": output, "stderr": output, **options}
            process = subprocess.Popen([str(word) for word in command], **options)

        def is_ready():
            text = log.read_text(errors="replace")
            assert process.poll() is None, text
            return "Ready to accept connections" in text

        try:
            wait_until(is_ready, f"{command[0]} is ready")
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def nigh_server(*flags, **options):
    """Yields the port of a `nigh serve`."""
    port = free_port()
    with running([built("NIGH_BIN"), "serve", "--port", port, *flags], **options):
        yield port
