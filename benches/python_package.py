#!/usr/bin/env python3
"""The installed Python package beside scikit-learn: `benches/python_package.py [fit] [predict] [hand-over]`.

The two sides take turns, and each time is the median of its turns. Both may use every core.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import trainer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor

COLUMNS = 20
CLASSES = 4
BATCH = 200
MILLION = 1_000_000
# BLAS's idle threads spin for a while, and would take cores from the other side's turn.
REST_SECONDS = 0.3


@dataclass(frozen=True)
class Shape:
    rows: int
    hidden: tuple[int, ...]
    epochs: int
    target: float


SHAPES = [Shape(1_000, (32, 32), 200, 10), Shape(100_000, (256, 256), 5, 2)]


def table(rows: int) -> tuple[Any, Any]:
    x = np.random.default_rng(0).normal(size=(rows, COLUMNS))
    return x, (x[:, :CLASSES] * x[:, CLASSES : 2 * CLASSES]).argmax(axis=1)


def peer(kind: Any, hidden: tuple[int, ...], epochs: int) -> Any:
    """It runs every epoch, as ours does."""
    return kind(hidden_layer_sizes=hidden, batch_size=BATCH, max_iter=epochs, n_iter_no_change=epochs, random_state=0)


def seconds(work: Callable[[], object], calls: int) -> float:
    sleep(REST_SECONDS)
    start = perf_counter()
    for _ in range(calls):
        work()
    return (perf_counter() - start) / calls


@dataclass(frozen=True)
class Race:
    rounds: int

    def run(
        self, label: str, ours: Callable[[], object], theirs: Callable[[], object], target: float, calls: int = 1
    ) -> None:
        turns = [(seconds(ours, calls), seconds(theirs, calls)) for _ in range(self.rounds)]
        own, other = (1000 * median(times) for times in zip(*turns, strict=True))
        outcome = "met" if other / own >= target else "MISSED"
        print(
            f"{label:52} {own:10.3f} ms against {other:10.3f}; {other / own:6.2f}x, target {target}x {outcome}",
            flush=True,
        )


def fit(race: Race) -> None:
    for shape in SHAPES:
        x, y = table(shape.rows)
        ours = trainer.Classifier(shape.hidden, epochs=shape.epochs, batch_size=BATCH, progress=False)
        theirs = peer(MLPClassifier, shape.hidden, shape.epochs)
        label = f"fit {shape.rows} rows, {shape.hidden}, {shape.epochs} epochs"
        race.run(label, partial(ours.fit, x, y), partial(theirs.fit, x, y), shape.target)
        assert theirs.n_iter_ == shape.epochs
        print("  training log-loss", *(f"{log_loss(y, one.predict_proba(x)):.3f}" for one in (ours, theirs)))


def predict(race: Race) -> None:
    x, y = table(MILLION)
    frame = pd.DataFrame(x).add_prefix("x")
    cases = [
        (trainer.Classifier, MLPClassifier, "predict", x),
        (trainer.Classifier, MLPClassifier, "predict_proba", x),
        (trainer.Classifier, MLPClassifier, "predict", frame),
        (trainer.Regressor, MLPRegressor, "predict", x),
    ]
    for shape in SHAPES:
        for own, other, method, rows in cases:
            ours = own(shape.hidden, epochs=5, progress=False).fit(rows[:1000], y[:1000])
            theirs = peer(other, shape.hidden, 5).fit(rows[:1000], y[:1000])
            for count, calls in [(1, 1000), (MILLION, 1)]:
                label = f"{own.__name__}.{method} {shape.hidden}, {count} {type(rows).__name__}"
                sides = [partial(getattr(one, method), rows[:count]) for one in (ours, theirs)]
                race.run(label, sides[0], sides[1], 1, calls)


def hand_over(race: Race) -> None:
    """The library has the whole table by the time that it finds the target to be absent."""

    def refused(rows: Any) -> None:
        try:
            trainer.compare(rows, target="absent")
        except ValueError as error:
            assert "has no column" in str(error)

    x, _ = table(MILLION)
    frame = pd.DataFrame(np.asfortranarray(x)).add_prefix("x")
    tables = {"pandas": frame, "Polars": pl.from_pandas(frame), "Arrow": pa.table(frame)}
    for kind, rows in (tables | {"NumPy by columns": np.asfortranarray(x)}).items():
        race.run(f"hand over {kind}, against one copy", partial(refused, rows), x.copy, 1)
    race.run("hand over NumPy by rows, against one copy by columns", partial(refused, x), partial(x.copy, "F"), 1)


JOBS = {"fit": fit, "predict": predict, "hand-over": hand_over}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", trainer.TrainerWarning)
    for job in arguments.jobs:
        JOBS[job](Race(arguments.rounds))
