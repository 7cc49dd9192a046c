"""Runs the commands of the binary that talk to servers."""

import subprocess

from servers import built


def nigh(*words, code=0):
    """With a `code` of None, keys may or may not be skipped."""
    command = [built("NIGH_BIN"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode in ((0, 1) if code is None else (code,)), done.stdout + done.stderr
    return done


def url(port, login=""):
    return f"redis://{login}127.0.0.1:{port}"


def migrate(source, target, *flags, code=0):
    return nigh("migrate", "--from", source, "--to", target, *flags, code=code)


def totals(copied=0, there=0, skipped=0):
    return f"{copied} copied, {there} already there, 0 vanished, {skipped} skipped\n"
