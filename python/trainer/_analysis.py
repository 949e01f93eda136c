"""Comparing models on a table, and CCA by itself."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

from . import _native
from ._console import Progress, showing, warn
from ._frames import of_kind, of_records, to_arrow
from ._model import Model
from ._records import Document, Record
from ._settings import Path, configured, count
from ._tables import Kind, Table, to_table


class Verdict(Record):
    """Whether a linear model is enough. A figure that does not apply is None."""

    answer: Literal["linear-is-enough", "network-is-better", "inconclusive"]
    needs: Literal["nothing", "curves", "interactions", "unclear"]
    summary: str
    recommended: str
    baseline: str
    margin: float
    accuracy: float | None
    rmse: float | None
    r2: float | None
    units_needed: int | None

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        for name in ("accuracy", "rmse", "r2", "units_needed"):
            setattr(self, name, fields.get(name))

    def __str__(self) -> str:
        return self.summary


class Result(Document):
    """What `compare` found. It also has every field of `results.json`."""

    verdict: Verdict | None
    """None where nothing was held out, or the units are too few."""
    model: Model
    """The model to use, fitted on all rows."""
    models: dict[str, Model]
    """Every candidate that could be fitted on all rows."""

    def __init__(self, outcome: _native.Outcome, kind: Kind) -> None:
        super().__init__(outcome.results)
        self._kind = kind
        self._scores = to_arrow(outcome.scores)
        self.verdict = Verdict(self._fields["verdict"]) if self._fields["verdict"] else None
        self.models = {model.name: model for model in map(Model, outcome.models)}
        self.model = self.models[self["model"]]

    @property
    def scores(self) -> Any:
        """A frame with a row for each candidate, as `scores.csv`."""
        return of_kind(self._scores, self._kind)

    @property
    def coefficients(self) -> Any:
        """A frame of the linear model's coefficients, in the table's units."""
        return self._frame("coefficients")

    @property
    def importance(self) -> Any:
        """A frame of the columns, the most important first."""
        return self._frame("importance")

    @property
    def effects(self) -> Any:
        """A frame with a curve for each numeric column, the most bent first."""
        return self._frame("effects")

    @property
    def interactions(self) -> Any:
        """A frame of the pairs of columns that act together, the strongest first."""
        return self._frame("interactions")

    def _frame(self, name: str) -> Any:
        return of_records(self._fields.get(name, []), self._kind)


class Cca(Document):
    """A canonical correlation analysis, with every field of `trainer cca --json`."""

    correlations: list[float]
    """Largest first."""
    rows: int
    wilks: list[Record]
    x: Record
    y: Record


def training_table(table: Any, target: Any) -> tuple[Table, Any]:
    """The table and its target's column, which is added if the target is given as values."""
    read = to_table("table", table, index="repeating")
    if target is None or isinstance(target, str | Integral):
        return read, target
    read = read.with_target("target", target, getattr(target, "name", None))
    return read, read.source.column_names[-1]


def compare(
    table: Any = None,
    target: Any = None,
    *,
    config: Path | None = None,
    out: Path | None = None,
    fresh: bool = False,
    progress: Progress = None,
    threads: int | None = None,
    backend: str = "auto",
    **settings: Any,
) -> Result:
    """Compares linear models, an additive model and networks on a table, as the command does.

    Args:
        table: A pandas, Polars or Arrow table, a NumPy array or a path. Leave it out if the config names one.
        target: The column to predict, or its values.
        config: A TOML file, which `settings` override.
        out: A run folder to write, and to resume from. Without one, nothing is written.
        fresh: Move an earlier run in `out` aside, even if it is of the same experiment.
        progress: Whether to draw a bar, or a function to call with the share that is done. By default a terminal or a
            notebook gets a bar.
        threads: By default, one for each core. Their number changes no result.
        backend: "auto", "flex", "ndarray" or "wgpu", if the package was built with it.
        **settings: Config keys, such as `seed=1`, `groups="patient"` or `training={"epochs": 50}`.
    """
    read, target = training_table(table, target)
    keys = configured({"target": target, **settings}, read, backend=backend, threads=threads, file=config)
    with showing(progress) as show:
        outcome = _native.compare(read.source, keys, out, bool(fresh), show)
    warn(outcome.notes)
    return Result(outcome, read.kind)


def cca(
    table: Any = None,
    x: Iterable[str | int] | None = None,
    y: Iterable[str | int] | None = None,
    *,
    target: Any = None,
    permutations: int | None = None,
    scores: Path | None = None,
    threads: int | None = None,
    backend: str = "auto",
    **settings: Any,
) -> Cca:
    """Canonical correlation analysis of the columns `x` against the columns `y`, or of all others against `target`.

    Args:
        table: As for `compare`.
        permutations: Shuffles for the permutation test: by default 999, or none on a large table.
        scores: A CSV or Parquet file to write each row's variates to.
        **settings: Config keys, such as `ridge=0.1` or `groups="patient"`.
    """
    if (x is None) != (y is None) or (x is not None and target is not None):
        raise TypeError("x, y: give both of these, or else target")
    read, target = training_table(table, target)
    keys = configured({"target": target, **settings}, read, backend=backend, threads=threads)
    blocks = None if x is None else [read.names_of("x", x), read.names_of("y", y)]
    shuffles = None if permutations is None else count("permutations", permutations, 0)
    analysis = Cca(_native.cca(read.source, keys, blocks, shuffles, scores))
    warn(analysis.notes)
    return analysis
