"""Building and running the trainer command."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

PROJECT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float

    @property
    def json(self) -> Any:
        return json.loads(self.output)


@dataclass(frozen=True)
class Trainer:
    binary: str

    @staticmethod
    def build(features: list[str]) -> "Trainer":
        command = ["cargo", "build", "--release", "--message-format=json", "--features", ",".join(features)]
        messages = map(json.loads, subprocess.check_output(command, cwd=PROJECT, text=True).splitlines())
        return Trainer(next(message["executable"] for message in messages if message.get("executable")))

    def command(self, *arguments: object, backend: str = "flex", settings: dict[str, Any] | None = None) -> list[str]:
        overrides = [f"--set={key}={json.dumps(value)}" for key, value in (settings or {}).items()]
        return [self.binary, *map(str, arguments), *overrides, "--quiet", "--backend", backend]

    def run(self, *arguments: object, backend: str = "flex", settings: dict[str, Any] | None = None) -> Finished:
        start = perf_counter()
        output = subprocess.check_output(self.command(*arguments, backend=backend, settings=settings), text=True)
        return Finished(output, perf_counter() - start)

    def peak_megabytes(self, *arguments: object) -> float:
        """By GNU time, since a direct child's figure would count this process's own memory."""
        timed = ["time", "--format=%M", *self.command(*arguments)]
        return int(subprocess.run(timed, check=True, capture_output=True, text=True).stderr.split()[-1]) / 1024
