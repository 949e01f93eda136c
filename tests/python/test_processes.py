"""The installed package in processes of its own: the command, Ctrl-C, threads and forks."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib.metadata import entry_points
from textwrap import dedent

import pytest
import trainer

ENDLESS = "builtin='spirals', hidden=[[64, 64]], epochs=5_000_000, baselines=False, folds=2, repeats=1, threads=1"
# Only a hang takes this long.
PATIENCE = 60


def python(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=PATIENCE, check=False)


def script(code: str) -> str:
    done = python("-c", dedent(code))
    assert done.returncode == 0, done.stderr
    return done.stdout


def interrupted(*arguments: str) -> tuple[int, str]:
    """Sends Ctrl-C after the first line of output, and gives the exit status and the rest."""
    with subprocess.Popen(
        [sys.executable, "-u", *arguments],
        stdout=subprocess.PIPE,
        text=True,
        # A test run in the background ignores Ctrl-C, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        try:
            assert process.stdout and process.stdout.readline()
            process.send_signal(signal.SIGINT)
            return process.wait(PATIENCE), process.stdout.read()
        finally:
            process.kill()


def test_the_wheel_installs_the_command() -> None:
    (script,) = entry_points(group="console_scripts", name="trainer")
    assert script.load() is sys.modules["trainer.__main__"].main


def test_the_command_is_the_binarys(command: Callable[[str], str]) -> None:
    arguments = "cca /dev/null --json"
    assert python("-m", "trainer", *arguments.split()).returncode == 2
    arguments = "--set data.builtin=iris --set model.hidden=[[4]] --set training.epochs=5 --json"
    assert python("-m", "trainer", *arguments.split(), "--out", "a").stdout == command(f"{arguments} --out b")
    assert python("-m", "trainer", "--version").stdout.split() == ["trainer", trainer.__version__]
    failed = python("-m", "trainer", "inspect", "absent")
    assert failed.returncode == 1 and failed.stderr.startswith("error: ")


def test_ctrl_c_stops_the_command(command: Callable[[str], str]) -> None:
    keys = ["data.builtin=spirals", "model.hidden=[[64]]", "training.epochs=100000", "evaluation.repeats=1"]
    status, _ = interrupted("-m", "trainer", *(f"--set={key}" for key in keys))
    assert status == -signal.SIGINT


def test_ctrl_c_stops_training_and_python_goes_on() -> None:
    code = f"""
        import trainer
        started = []
        def progress(share):
            if share > 0 and not started:
                started.append(share)
                print("training")
        try:
            trainer.compare({ENDLESS}, progress=progress)
        except KeyboardInterrupt:
            print(trainer.cca(builtin="iris").rows)
    """
    assert interrupted("-c", dedent(code)) == (0, "150\n")


def test_other_threads_run_during_training() -> None:
    """The other thread takes many turns between two calls of `progress`, which themselves never give up the lock."""
    turns = [0]
    seen = []
    done = threading.Event()

    def count() -> None:
        while not done.wait(0.001):
            turns[0] += 1

    def progress(share: float) -> None:
        seen.append(turns[0])
        if seen[-1] - seen[0] > 10 * len(seen) or len(seen) > 200:
            raise StopIteration

    other = threading.Thread(target=count)
    other.start()
    with pytest.raises(StopIteration):
        try:
            trainer.compare(builtin="spirals", hidden=[[64]], epochs=100_000, repeats=1, threads=1, progress=progress)
        finally:
            done.set()
    assert len(seen) <= 200


def test_progress_rises_to_one_and_a_bar_is_drawn_only_if_wanted(capfd: pytest.CaptureFixture[str]) -> None:
    shares: list[float] = []
    trainer.compare(builtin="xor", hidden=[[32]], epochs=50, repeats=1, progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    trainer.compare(builtin="xor", hidden=[[32]], epochs=50, repeats=1)
    assert capfd.readouterr() == ("", "")
    code = f"""
        import sys, trainer
        class Terminal:
            def isatty(self): return True
            def flush(self): pass
            def write(self, text):
                if "%" in text:
                    print(text)
                    raise SystemExit
        sys.stderr = Terminal()
        trainer.compare({ENDLESS})
    """
    assert "Training [" in script(code)


def test_a_forked_process_can_train_and_predict() -> None:
    code = """
        import multiprocessing, numpy, trainer
        X = numpy.random.default_rng(0).normal(size=(20_000, 3))
        def work(_):
            fitted = trainer.Regressor((4,), epochs=1, threads=2).fit(X, X[:, 0])
            return fitted.predict(X).sum() + fitted.predict(X[:1]).sum() + fitted.model_.predict(X)["prediction"].sum()
        first = work(0)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map(work, [0]) == [first])
    """
    assert script(code) == "True\n"


def test_only_the_estimators_need_scikit_learn() -> None:
    code = """
        import sys
        class Absent:
            def find_spec(self, name, path, target=None):
                if name in ("sklearn", "pandas", "polars"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Absent())
        from trainer import *
        import trainer
        print("numpy" in sys.modules, len(compare(builtin="iris", hidden=[[4]], epochs=5, repeats=1).scores) > 2)
        try:
            trainer.Classifier
        except ImportError as error:
            print(error)
    """
    assert script(code).startswith("False True\ntrainer.Classifier needs scikit-learn")


def test_the_stubs_match_the_native_module() -> None:
    done = python("-m", "mypy.stubtest", "--ignore-disjoint-bases", "trainer._native")
    assert done.returncode == 0, done.stdout
