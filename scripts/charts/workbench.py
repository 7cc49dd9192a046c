"""Builds and questions sketch files through the `nigh` binary."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Built:
    file: Path
    memory_bytes: int
    file_bytes: int
    items: int


@dataclass(frozen=True)
class Workbench:
    nigh: Path
    folder: Path
    quick: bool

    def run(self, *words: object) -> bytes:
        return subprocess.check_output([self.nigh, *map(str, words)])

    def items(self, count: int, prefix: str = "member") -> Path:
        """A file of `count` different lines."""
        path = self.folder / f"{prefix}-{count}.txt"
        if not path.exists():
            with path.open("w") as lines:
                lines.writelines(f"{prefix}-{number}\n" for number in range(count))
        return path

    def build(self, recipe: str, count: int) -> Built:
        """Gives `count` items to `nigh build RECIPE`. The file lasts until the next build."""
        file = self.folder / "sketch.nigh"
        self.run("build", *recipe.split(), "--output", file, self.items(count))
        [summary] = json.loads(self.run("inspect", "--json", file))
        return Built(file, summary["bytes"], file.stat().st_size, summary["items"])

    def false_positives(self, built: Built, probes: int) -> int:
        command = [self.nigh, "query", "--matching", built.file, self.items(probes, "stranger")]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
        # As with grep, status 1 means that nothing matched.
        if done.returncode != 1:
            done.check_returncode()
        return done.stdout.count(b"\n")
