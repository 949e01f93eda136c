"""Everything but training, through the command, beside what a Python user would write. Imports are not timed."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

from peers import Workload
from tool import Trainer

HIDDEN = [[16], [64], [16, 16], [64, 64]]
EPOCHS = 40


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def compare(trainer: Trainer, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_in(Path(folder), trainer, rounds)


def compare_in(folder: Path, trainer: Trainer, rounds: int) -> None:
    import pandas as pd
    import polars as pl
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import GridSearchCV
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def side_by_side(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
        turns = [(seconds(ours), seconds(peer)) for _ in range(rounds)]
        us, them = map(median, zip(*turns))
        print(f"{name:58} {us:6.2f} s against {them:6.2f} s: {median(b / a for a, b in turns):5.2f}x", flush=True)

    warnings.simplefilter("ignore")
    x, y = Workload(rows=1_000_000, features=50, classes=3, hidden=[], batch=1, epochs=1, models=1).table()
    frame = pl.from_numpy(x, orient="row").with_columns(y=y)
    files = {rows: folder / f"{rows}.csv" for rows in (1, 1000, 100_000, 1_000_000)}
    for rows, path in files.items():
        frame.head(rows).write_csv(path, float_precision=4)
    large, parquet, out = files[1_000_000], folder / "large.parquet", folder / "out.csv"
    frame.write_parquet(parquet)

    side_by_side(
        "read and encode 1,000,000 x 50; Polars",
        lambda: trainer.run("init", large, "--target", "y"),
        lambda: pl.read_csv(large).to_numpy(),
    )

    settings = {
        "model.hidden": HIDDEN,
        "training.recipe": "plain",
        "training.epochs": EPOCHS,
        "training.batch_size": 64,
        "evaluation.repeats": 1,
        "output.baselines": False,
        "output.report": False,
    }
    network = MLPClassifier([64, 64], batch_size=64, max_iter=EPOCHS, n_iter_no_change=EPOCHS)
    pipeline = make_pipeline(StandardScaler(), network)
    grid = GridSearchCV(pipeline, {"mlpclassifier__hidden_layer_sizes": HIDDEN}, n_jobs=-1)
    small = ("--data", files[1000], "--target", "y", "--out", folder / "run", "--fresh")
    side_by_side(
        "5-fold grid on 1,000 rows; GridSearchCV",
        lambda: trainer.run(*small, settings=settings),
        lambda: grid.fit(x[:1000], y[:1000]),
    )

    model = folder / "run/models/64-64.safetensors"
    pipeline.fit(x[:1000], y[:1000])

    def predict_in_python() -> None:
        probabilities = pipeline.predict_proba(pd.read_csv(large).drop(columns="y").to_numpy())
        pd.DataFrame(probabilities).assign(prediction=probabilities.argmax(1)).to_csv(out, index=False)

    side_by_side(
        "predict 1,000,000 rows; pandas and scikit-learn",
        lambda: trainer.run("predict", model, large, "-o", out),
        predict_in_python,
    )
    side_by_side(
        "CCA 1,000,000 x 50, from Parquet; pandas and LDA",
        lambda: trainer.run("cca", parquet, "--target", "y"),
        lambda: LinearDiscriminantAnalysis().fit((table := pd.read_parquet(parquet)).drop(columns="y"), table.y),
    )
    side_by_side(
        "the same; LDA alone, on arrays in memory",
        lambda: trainer.run("cca", parquet, "--target", "y"),
        lambda: LinearDiscriminantAnalysis().fit(x, y),
    )

    one_row = median(trainer.run("predict", model, files[1]).seconds for _ in range(30))
    print(f"predict one row, start to exit: {1000 * one_row:.1f} ms")
    for rows in (100_000, 1_000_000):
        commands: list[tuple[object, ...]] = [
            ("init", files[rows], "--target", "y"),
            *((verb, model, files[rows], "-o", out) for verb in ("predict", "explain")),
            ("evaluate", model, files[rows]),
        ]
        for command in commands:
            time, peak = trainer.run(*command).seconds, trainer.peak_megabytes(*command)
            print(
                f"{command[0]:9} {rows:9,} rows ({files[rows].stat().st_size >> 20} MB): {time:5.2f} s, {peak:4.0f} MB"
            )
