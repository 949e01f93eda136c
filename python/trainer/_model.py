"""A fitted model."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from . import _native
from ._console import warn
from ._frames import of_kind, to_arrow, typed_labels, with_typed_labels
from ._records import Document, Record
from ._settings import Path, configured
from ._tables import Table, to_table


class Evaluation(Document):
    """A model's scores on a table, with every field of `trainer evaluate --json`."""

    rows: int


class Options(TypedDict, total=False):
    """For applying a model."""

    threshold: float | None
    """For two classes, the probability from which the positive one is predicted."""
    keep: Iterable[str | int]
    """Columns to copy, as text, to the end of each output row."""
    reading: Mapping[str, Any] | None
    """The config's `data` keys that say how to read a table, such as `sheet`, `missing` or `labels`."""
    threads: int | None
    backend: str


@dataclass(frozen=True)
class Application:
    """A table, and a predictor that is set up for it."""

    table: Table
    predictor: _native.Predictor
    carried: int


class Model:
    """A fitted model, with all that it needs to read a raw table. It comes from `compare`, `load` or an estimator.

    Its methods take the tables that `compare` takes. Columns are matched by name, or an array's by position.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._description: dict[str, Any] = json.loads(native.describe())
        self._ready: dict[tuple[str, int | None], _native.MatrixPredictor] = {}

    @property
    def name(self) -> str:
        """The candidate's, such as `32-32` or `logistic`."""
        return str(self._description["name"])

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "regression" if self._description["task"] == "regression" else "classification"

    @property
    def features(self) -> list[str]:
        """The columns that it reads."""
        return list(self._description["features"])

    @property
    def classes(self) -> list[Any]:
        """In the order of the probabilities; none for numbers."""
        return typed_labels(self._description["classes"])

    def describe(self) -> Record:
        """All but the weights, as `trainer inspect --json` gives it."""
        return Record(self._description)

    def predict(self, table: Any, **options: Unpack[Options]) -> Any:
        """A frame with `prediction`, then `p_<class>` for each class, or `lower` and `upper` of a 90% interval."""
        job = self._application(table, **options)
        return self._frame(job, *job.predictor.predict(job.table.source))

    def explain(self, table: Any, *, label: Any = None, against: Any = None, **options: Unpack[Options]) -> Any:
        """A frame with each row's exact local linear model: `intercept`, and `w_<input>` for each input.

        Args:
            label: The class to explain: by default the positive one of two, or else the predicted one.
            against: The class to set it against: by default its nearest rival.
        """
        job = self._application(table, **options)
        return self._frame(job, *job.predictor.explain(job.table.source, spelling(label), spelling(against)))

    def contributions(self, table: Any, *, label: Any = None, against: Any = None, **options: Unpack[Options]) -> Any:
        """A frame with `base` and `c_<column>`, which add up to each row's number or log-odds, and the chief reasons.

        `label` and `against` are as for `explain`.
        """
        job = self._application(table, **options)
        return self._frame(job, *job.predictor.contributions(job.table.source, spelling(label), spelling(against)))

    def evaluate(self, table: Any, *, by: str | int | None = None, **options: Unpack[Options]) -> Evaluation:
        """Scores the model on a table that has its target, and then on each level of the column `by`."""
        job = self._application(table, **options)
        column = None if by is None else job.table.name_of("by", by)
        evaluation = Evaluation(job.predictor.evaluate(job.table.source, column))
        warn(evaluation.notes)
        return evaluation

    def save(self, path: Path) -> None:
        """Writes a checkpoint, which the command reads too."""
        self._native.save(path)

    def export_onnx(self, path: Path, *, columns: bool = False) -> None:
        """Writes the model as ONNX, which takes one matrix of inputs or, with `columns`, the table's own columns."""
        self._native.export_onnx(path, bool(columns))

    def __repr__(self) -> str:
        return str(self._native).rstrip()

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        return from_bytes, (self._native.to_bytes(),)

    def _application(
        self,
        table: Any,
        *,
        threshold: float | None = None,
        keep: Iterable[str | int] = (),
        reading: Mapping[str, Any] | None = None,
        threads: int | None = None,
        backend: str = "auto",
    ) -> Application:
        if table is None:
            raise TypeError("table: expected a table or a path, not None")
        read = table if isinstance(table, Table) else to_table("table", table, self._native.columns_by_position, "all")
        keys = configured({"data": reading}, read, backend=backend, threads=threads)
        carried = read.names_of("keep", keep)
        return Application(read, _native.Predictor(self._native, keys, threshold, carried), len(carried))

    def _frame(self, job: Application, frame: _native.Frame, notes: list[str]) -> Any:
        warn(notes)
        table = with_typed_labels(to_arrow(frame), self._description["classes"], job.carried)
        return of_kind(table, job.table.kind, job.table.index)

    def _for_matrices(self, width: int, backend: str, threads: int | None) -> _native.MatrixPredictor:
        """It is kept, since making it costs more than predicting a row. `width` is the same in every call."""
        if (backend, threads) not in self._ready:
            keys = configured({}, Table(), backend=backend, threads=threads)
            self._ready[backend, threads] = _native.MatrixPredictor(self._native, keys, width)
        return self._ready[backend, threads]


def spelling(label: object) -> str | None:
    return None if label is None else str(label)


def from_bytes(checkpoint: bytes) -> Model:
    return Model(_native.Model.from_bytes(checkpoint))


def load(path: Path) -> Model:
    """Reads a checkpoint that the command or `Model.save` wrote."""
    return Model(_native.Model.load(path))
