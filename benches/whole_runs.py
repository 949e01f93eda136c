"""What a user waits for: default runs beside another release, the logistic baseline, and how time grows with a table."""

import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
from features import seconds
from tool import Trainer

PENALTIES = [1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01]


@dataclass(frozen=True)
class Made:
    """A table whose class is a noisy linear function of correlated numbers and of one category."""

    rows: int
    columns: int
    classes: int = 2
    levels: int = 0

    def frame(self) -> pd.DataFrame:
        random = np.random.default_rng(0)
        x = random.normal(size=(self.rows, self.columns)) + 0.7 * random.normal(size=(self.rows, 1))
        used = min(self.columns, 20)
        logits = x[:, :used] @ random.normal(size=(used, self.classes)) * 2 / used**0.5
        frame = pd.DataFrame(x.round(4)).add_prefix("x")
        if self.levels:
            level = random.integers(self.levels, size=self.rows)
            logits += random.normal(size=(self.levels, self.classes))[level]
            frame["ward"] = [f"w{code}" for code in level]
        labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
        return frame.assign(y=[f"c{label}" for label in labels])


def beside_release(trainer: Trainer, other: Trainer, tables: list[str]) -> None:
    """Each of `tables` is `FILE:TARGET`."""
    ratios = []
    for table in tables:
        path, target = table.rsplit(":", 1)
        with tempfile.TemporaryDirectory() as folder:
            arguments = ("--data", path, "--target", target, "--out")
            forecast = trainer.run(*arguments, Path(folder, "ours"), "--dry-run", "--json").json["seconds"]
            ours = trainer.run(*arguments, Path(folder, "ours")).seconds
            theirs = other.run(*arguments, Path(folder, "theirs")).seconds
        ratios.append(ours / theirs)
        line = f"{ours:6.1f} s against {theirs:6.1f} s: {ratios[-1]:.2f}; forecast {forecast / ours:.2f} of it"
        print(f"{Path(path).name:32} {line}", flush=True)
    print(f"geometric mean {geometric_mean(ratios):.2f}")


def on_both_backends(trainer: Trainer, tables: list[str]) -> None:
    """Each of `tables` is `FILE:TARGET`."""
    for table in tables:
        path, target = table.rsplit(":", 1)
        for backend, threads in (("wgpu", []), ("flex", []), ("wgpu", ["--threads=2"]), ("flex", ["--threads=2"])):
            with tempfile.TemporaryDirectory() as folder:
                arguments = ("--data", path, "--target", target, "--out", Path(folder, "run"), *threads)
                done = trainer.run(*arguments, backend=backend)
            print(f"{Path(path).name:32} {backend} {done.seconds:6.1f} s", *threads, flush=True)


def logistic(trainer: Trainer, rounds: int) -> None:
    """trainer's time is the whole command's, with reading, CCA and scoring. scikit-learn's is that of `fit`."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import scale

    warnings.simplefilter("ignore")
    settings = {"model.hidden": [], "evaluation.method": "resubstitution", "output.report": False}
    for made in (Made(18_000, 100, 2), Made(5000, 50, 100), Made(8000, 50, 1000)):
        frame = made.frame()
        x = scale(frame.drop(columns="y"))
        peer = LogisticRegressionCV(Cs=[1 / one for one in PENALTIES], cv=KFold(4), scoring="neg_log_loss")
        labels = frame.y.to_numpy(str)
        with tempfile.TemporaryDirectory() as folder:
            frame.to_parquet(Path(folder, "table.parquet"))
            arguments = ("--data", Path(folder, "table.parquet"), "--target", "y", "--out", Path(folder, "run"))
            ours = median(trainer.run(*arguments, "--fresh", settings=settings).seconds for _ in range(rounds))
        theirs = seconds(lambda: peer.fit(x, labels))  # noqa: B023
        print(f"{made}: {ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x", flush=True)


def growth(trainer: Trainer, _rounds: int) -> None:
    """Default runs of one repeat, at ten times the rows, columns, classes and levels; and then a very wide table."""
    base = Made(rows=4000, columns=20, classes=3, levels=20)
    larger = [replace(base, **{size: 10 * getattr(base, size)}) for size in ("rows", "columns", "classes", "levels")]
    wide = Made(rows=200, columns=20_000)
    for made in (base, *larger, wide):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "table.csv")
            out = Path(folder, "run")
            made.frame().to_csv(table, index=False)
            settings = {} if made == wide else {"evaluation.repeats": 1}
            done = trainer.run("--data", table, "--target", "y", "--out", out, settings=settings)
            megabytes = sum(file.stat().st_size for file in out.rglob("*")) / 1e6
        print(f"{made}: {done.seconds:.1f} s, and a folder of {megabytes:.0f} MB", flush=True)
