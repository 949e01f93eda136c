"""Tests that need Python. TRAINER names the binary, if it is not in target/release."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def trainer(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[[str], str]:
    """Runs the command in an empty folder, which is also the test's working folder."""
    binary = Path(os.environ.get("TRAINER", PROJECT / "target/release/trainer")).resolve()
    monkeypatch.chdir(tmp_path)
    return lambda arguments: subprocess.check_output([binary, *arguments.split()], text=True)


@pytest.fixture
def command(trainer: Callable[[str], str]) -> Callable[[str], str]:
    """The same, for tests in which `trainer` is the package."""
    return trainer
