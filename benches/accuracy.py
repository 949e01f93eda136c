#!/usr/bin/env python3
"""Test error under default settings, beside scikit-learn's MLP and gradient boosting on the same three splits.

Each table is a CSV with a header, whose last column is the label. It is cut to 6,000 rows. The summary is the geometric
mean of (error + 0.01) over the tables.
"""

import argparse
import io
import tempfile
import warnings
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tool import Trainer

MOST_ROWS = 6000
PEERS = {"sklearn MLP": MLPClassifier, "boosting": HistGradientBoostingClassifier}


def peer_guess(name: str, train: Any, test: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=levels)
    return make_pipeline(encoder, PEERS[name](random_state=0)).fit(train.drop(columns="y"), train.y).predict(test)


def trainer_guess(trainer: Trainer, train: Any, test: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(f"{folder}/train.csv", index=False)
        test.to_csv(f"{folder}/test.csv", index=False)
        trainer.run("--data", f"{folder}/train.csv", "--target", "y", "--out", f"{folder}/run")
        predictions = trainer.run("predict", f"{folder}/run/model.safetensors", f"{folder}/test.csv").output
    return pd.read_csv(io.StringIO(predictions)).prediction.to_numpy()


def errors_on(path: Path, trainer: Trainer) -> dict[str, float]:
    table = pd.read_csv(path, na_values=["?"], skipinitialspace=True)
    table.columns = [*(f"x{column}" for column in range(table.shape[1] - 1)), "y"]
    table = table.dropna(subset="y").assign(y=lambda table: "c" + table.y.astype(str))
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    errors = dict.fromkeys(["trainer", *PEERS], 0.0)
    for train, test in StratifiedKFold(3).split(table, table.y):
        parts = table.iloc[train], table.iloc[test].drop(columns="y")
        for name in errors:
            guess = peer_guess(name, *parts) if name in PEERS else trainer_guess(trainer, *parts)
            errors[name] += (guess != table.y.iloc[test].to_numpy()).sum() / len(table)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--binary", help="use this binary instead of building one")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    trainer = Trainer(args.binary) if args.binary else Trainer.build([])
    errors = pd.DataFrame({path.stem: errors_on(path, trainer) for path in args.tables}).T
    errors.loc["summary"] = (errors + 0.01).apply(geometric_mean)
    print(errors.round(4))


if __name__ == "__main__":
    main()
