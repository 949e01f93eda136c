#!/usr/bin/env python3
"""How often the verdict is right, and the saved model keeps its promise, on simulated tables at default settings.

Under the truth `nothing`, the target is unrelated to the features or linear in them, so `network-is-better` is a false
alarm. Under `curved` it is the right answer. A promise is kept if the saved model's deciding score on fresh units is
within its reported interval, or better. Coverage is that of the 90% prediction intervals: on all fresh rows, and on the
third of them with the highest signal, where intervals of one width fail if the noise grows.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from simulated_tables import CLASS_KINDS, KINDS, NUMBER_KINDS, TARGET, Simulated
from tool import Trainer

GROUPS = {"classes": list(CLASS_KINDS), "numbers": list(NUMBER_KINDS)}
# A curve is found far more often than a false alarm is raised, so fewer tables measure it.
TABLES_DIVISOR = {"nothing": 1, "curved": 3}
LOWER_IS_BETTER = {"log_loss", "rmse", "mae"}
FAILED = "failed"
NO_VERDICT = "no verdict"


@dataclass(frozen=True)
class Promise:
    metric: str
    low: float
    high: float
    fresh: float

    @property
    def kept(self) -> bool:
        return self.fresh <= self.high if self.metric in LOWER_IS_BETTER else self.fresh >= self.low

    def __str__(self) -> str:
        ending = "kept" if self.kept else "BROKEN"
        return f"{self.metric} {self.low:.3f} to {self.high:.3f}, fresh {self.fresh:.3f}, {ending}"


@dataclass(frozen=True)
class Coverage:
    overall: float
    top_third: float

    def __str__(self) -> str:
        return f"coverage {self.overall:.1%}, top third {self.top_third:.1%}"


@dataclass(frozen=True)
class Outcome:
    answer: str
    unit: str | None = None
    unit_count: int | None = None
    promise: Promise | None = None
    coverage: Coverage | None = None
    seconds: float = 0

    def __str__(self) -> str:
        units = self.unit and f"{self.unit} × {self.unit_count}"
        parts = [self.answer, units, self.promise, self.coverage, f"{self.seconds:.1f} s"]
        return "; ".join(str(part) for part in parts if part)


def write(table: pd.DataFrame, path: Path) -> Path:
    table.round(dict.fromkeys(table.select_dtypes("number"), 4)).to_csv(path, index=False)
    return path


def promise_of(results: Any, scores: Any) -> Promise | None:
    if not results["recommendation"]:
        return None
    metric = results["metric"].replace("-", "_")
    low, high = results["recommendation"]["interval"]
    return Promise(metric, low, high, scores[metric])


def measure(trainer: Trainer, simulated: Simulated, folder: Path, settings: list[str]) -> Outcome:
    def evaluate(rows: pd.DataFrame, name: str) -> Any:
        return trainer.run("evaluate", folder / "run/model.safetensors", write(rows, folder / name), "--json").json

    table = write(simulated.table, folder / "table.csv")
    overrides = [f"--set={setting}" for setting in ["output.report=false", *settings]]
    run = trainer.run("--data", table, "--target", TARGET, "--out", folder / "run", "--fresh", *overrides)
    results = json.loads((folder / "run/results.json").read_text())
    scores = evaluate(simulated.fresh, "fresh.csv")
    coverage = None
    if simulated.fresh_signal is not None and scores.get("coverage") is not None:
        top_third = simulated.fresh[simulated.fresh_signal > np.quantile(simulated.fresh_signal, 2 / 3)]
        # With no signal, no rows are above the rest.
        top_scores = evaluate(top_third, "top_third.csv") if len(top_third) else scores
        coverage = Coverage(scores["coverage"], top_scores["coverage"])
    answer = results["verdict"]["answer"] if results["verdict"] else NO_VERDICT
    units = results.get("units") or {}
    return Outcome(answer, units.get("kind"), units.get("count"), promise_of(results, scores), coverage, run.seconds)


def simulate(trainer: Trainer, kind: str, truth: str, args: argparse.Namespace) -> Iterator[Outcome]:
    tables = ceil(args.tables / TABLES_DIVISOR[truth] / KINDS[kind].cost)
    for seed in range(args.first_seed, args.first_seed + tables):
        name = f"{kind}-{truth}-{seed}"
        simulated = KINDS[kind].simulate(seed, curved=truth == "curved")
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            try:
                outcome = measure(trainer, simulated, folder, args.set)
            except subprocess.CalledProcessError:
                outcome = Outcome(FAILED)
        if args.verbose or outcome.answer == FAILED:
            rows, columns = simulated.table.shape
            print(f"{name} ({rows} × {columns}, {simulated.about}): {outcome}", file=sys.stderr, flush=True)
        yield outcome


def summary(outcomes: list[Outcome]) -> dict[str, str]:
    answers = Counter(outcome.answer for outcome in outcomes)
    units = Counter(outcome.unit for outcome in outcomes if outcome.unit)
    promises = [outcome.promise for outcome in outcomes if outcome.promise]
    overall = [outcome.coverage.overall for outcome in outcomes if outcome.coverage]
    top_third = [outcome.coverage.top_third for outcome in outcomes if outcome.coverage]
    return {
        "Tables": str(len(outcomes)),
        "Network is better": str(answers["network-is-better"]),
        "Linear is enough": str(answers["linear-is-enough"]),
        "No verdict": str(answers[NO_VERDICT]),
        "Promises kept": f"{sum(promise.kept for promise in promises)} of {len(promises)}",
        "Units found": ", ".join(f"{unit} {count}" for unit, count in units.most_common()),
        "Coverage": f"{mean(overall):.1%} ({min(overall):.1%} to {max(overall):.1%})" if overall else "",
        "In the top third": f"{mean(top_third):.1%}" if top_third else "",
        "Failed": str(answers[FAILED] or ""),
    }


def markdown(rows: list[dict[str, str]]) -> str:
    """Leaves out the columns that are empty in every row."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[column] for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", help="use this binary instead of building one")
    parser.add_argument("--kind", action="append", choices=[*GROUPS, *KINDS], help="repeatable; `classes` by default")
    parser.add_argument("--truth", choices=list(TABLES_DIVISOR), help="both by default")
    parser.add_argument("--tables", type=int, default=20, metavar="N", help="for each kind; a third as many if curved")
    parser.add_argument("--first-seed", type=int, default=1, metavar="SEED")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting; repeatable")
    parser.add_argument("--verbose", action="store_true", help="print a line for each table, on standard error")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each table, its fresh rows and its run here")
    return parser.parse_args()


def main() -> None:
    args = arguments()
    trainer = Trainer(args.binary) if args.binary else Trainer.build([])
    kinds = dict.fromkeys(kind for name in args.kind or ["classes"] for kind in GROUPS.get(name, [name]))
    truths = [args.truth] if args.truth else list(TABLES_DIVISOR)
    rows = [
        {"Kind": kind, "Truth": truth} | summary(list(simulate(trainer, kind, truth, args)))
        for truth in truths
        for kind in kinds
    ]
    print(markdown(rows))
    if any(row["Failed"] for row in rows):
        sys.exit("Some runs failed.")


if __name__ == "__main__":
    main()
