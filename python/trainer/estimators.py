"""One network with the tuned recipe, as scikit-learn estimators."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _native
from ._console import Progress, showing, warn
from ._frames import class_positions, to_arrow
from ._model import Model
from ._settings import by_full_name, configured, count
from ._tables import Table, is_frame_of, numbered, to_table

__all__ = ["Classifier", "Regressor"]

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# The caller has chosen the columns and the splits, so no rule may second-guess them.
AS_GIVEN = {"data.as_given": True, "data.missing": [], "data.match_case": True, "evaluation.dependence": "none"}
RECIPE_KEYS = ("strength", "curves", "epochs", "batch_size", "learning_rate", "weight_decay", "dropout")


def is_all_numbers(X: Any) -> bool:
    """Whatever is no frame and holds no text counts, so that scikit-learn's checks decide what is wrong with it."""
    if is_frame_of("pandas", X):
        return all(dtype.kind in "fiubc" for dtype in X.dtypes)
    if is_frame_of("polars", X):
        return all(dtype.is_numeric() for dtype in X.dtypes)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return False
    is_objects = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2
    return not (is_objects and any(isinstance(cell, str) for cell in X.flat))


def to_numbers(X: Any) -> Any:
    """A frame of numbers as an array, by its own quick method."""
    if is_frame_of("pandas", X) and all(dtype.kind != "c" for dtype in X.dtypes):
        return X.to_numpy(dtype=np.float64, na_value=np.nan)
    return X.to_numpy() if is_frame_of("polars", X) else X


def is_float_matrix(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size > 0


class Network(BaseEstimator):
    """What the two estimators share."""

    model_: Model
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(
        self,
        hidden: Iterable[int] | int = (64, 64),
        *,
        strength: str | None = None,
        curves: bool | None = None,
        epochs: int | None = None,
        batch_size: int | str | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        dropout: float | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        progress: Progress = None,
        threads: int | None = None,
        backend: str = "auto",
    ) -> None:
        """
        Args:
            hidden: The width of each hidden layer. With none, the model is logistic or ridge regression.
            strength, curves, epochs, batch_size, learning_rate, weight_decay, dropout: The config keys of these names.
                None leaves a key to the tuned recipe.
            settings: Any other config keys, such as `{"recipe": "plain"}`.
            random_state: The seed.
            progress, threads, backend: As for `trainer.compare`.
        """
        self.hidden = hidden
        self.strength = strength
        self.curves = curves
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.settings = settings
        self.random_state = random_state
        self.progress = progress
        self.threads = threads
        self.backend = backend

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _table(self, X: Any) -> Table:
        """Columns are taken by position, under the names that they had in `fit`."""
        names = list(getattr(self, "feature_names_in_", numbered(self.n_features_in_)))
        table = to_table("X", X)
        renamed = dict(zip(table.names or [], names, strict=True))
        categorical = [renamed[name] for name in table.categorical]
        return replace(table, source=table.source.rename_columns(names), names=names, categorical=categorical)

    def _training_data(self, X: Any, y: Any) -> tuple[Table, NDArray[Any]]:
        # A fit that fails must not leave the last model beside new columns.
        self.__dict__.pop("model_", None)
        self._is_numeric = is_all_numbers(X)
        columns = X
        if self._is_numeric:
            columns = check_array(
                to_numbers(X),
                dtype=list(FLOATS),
                ensure_all_finite="allow-nan",
                ensure_min_samples=2,
                estimator=self,
                input_name="X",
            )
        validate_data(self, X if hasattr(X, "columns") else columns, y, skip_check_array=True)
        values = column_or_1d(np.asarray(y), warn=True)
        assert_all_finite(values, input_name="y")
        table = self._table(columns)
        for column in [] if self._is_numeric else table.source.columns:
            if pa.types.is_floating(column.type):
                assert_all_finite(column.to_numpy(), allow_nan=True, input_name="X")
        return table, values

    def _fitted(self, table: Table, task: str, targets: Any, label: object) -> Model:
        widths = self.hidden if isinstance(self.hidden, Iterable) else [self.hidden]
        hidden = [count("hidden", width, 1) for width in widths]
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        settings = AS_GIVEN | {"seed": count("random_state", seed, 0)} | dict(by_full_name(self.settings or {}))
        settings |= by_full_name({key: getattr(self, key) for key in RECIPE_KEYS})
        categorical = table.names_of("categorical", settings.get("data.categorical", [])) + table.categorical
        table = table.with_target("y", targets, label)
        settings |= {"data.categorical": categorical, "data.task": task, "data.target": table.source.column_names[-1]}
        keys = configured(settings, table, backend=self.backend, threads=self.threads)
        with showing(self.progress) as show:
            model, notes = _native.fit(table.source, keys, hidden, show)
        warn(notes)
        return Model(model)

    def _rows(self, X: Any) -> NDArray[np.floating] | Table:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not (self._is_numeric and is_all_numbers(X)):
            columns = X if hasattr(X, "columns") else check_array(X, dtype=object, ensure_all_finite=False)
            validate_data(self, columns, reset=False, skip_check_array=True)
            return self._table(columns)
        matrix = to_numbers(X)
        # scikit-learn's checks cost more than predicting a row, so they are kept for what could fail them.
        if not is_float_matrix(matrix):
            matrix = check_array(matrix, dtype=list(FLOATS), ensure_all_finite=False, estimator=self, input_name="X")
        if matrix is not X or matrix.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
            validate_data(self, X if hasattr(X, "columns") else matrix, reset=False, skip_check_array=True)
        return np.asarray(matrix) if matrix.flags.forc and matrix.flags.aligned else np.array(matrix, order="C")

    def _of_matrix(self, method: str, matrix: NDArray[np.floating], dtype: type) -> NDArray[Any]:
        predictor = self.model_._for_matrices(self.n_features_in_, self.backend, self.threads)
        output, notes = getattr(predictor, method)(matrix)
        warn(notes)
        return np.frombuffer(output, dtype)

    def _of_table(self, table: Table) -> Any:
        job = self.model_._application(table, threads=self.threads, backend=self.backend)
        frame, notes = job.predictor.predict_without_intervals(table.source)
        warn(notes)
        return to_arrow(frame)


def class_names(classes: NDArray[Any]) -> list[str]:
    """The labels as text, or their positions where a checkpoint could not tell that text apart."""
    names = list(map(str, classes))
    is_standard = all(name and name == unicodedata.normalize("NFKC", " ".join(name.split())) for name in names)
    return names if is_standard and len(set(names)) == len(names) else list(map(str, range(len(names))))


class Classifier(ClassifierMixin, Network):
    """A ReLU network that predicts classes from every column of X, which may have text and missing values.

    Attributes:
        classes_: The labels, sorted, in the order of `predict_proba`.
        model_: The `trainer.Model`, to save, explain or export.
    """

    classes_: NDArray[Any]

    def fit(self, X: Any, y: Any) -> Self:
        table, labels = self._training_data(X, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y: has one class, so there is nothing to predict")
        names = class_names(self.classes_)
        model = self._fitted(table, "classification", pa.DictionaryArray.from_arrays(codes, names), name_of(y))
        if sorted(model.describe().classes) != sorted(names):
            raise ValueError("settings: these may not merge or leave out any class of y")
        position = {name: index for index, name in enumerate(names)}
        # For each of the model's classes, its place in `classes_`.
        self._places = np.array([position[name] for name in model.describe().classes])
        self.model_ = model
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, in the type that `fit` was given."""
        rows = self._rows(X)
        if isinstance(rows, Table):
            chosen = class_positions(self._of_table(rows)["prediction"], self.model_.describe().classes).to_numpy()
        else:
            chosen = self._of_matrix("classes", rows, np.uint32)
        return self.classes_[self._places].take(chosen)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """`[rows, classes]`, in the single precision that networks work in."""
        rows = self._rows(X)
        if isinstance(rows, Table):
            probabilities = np.column_stack([column.to_numpy() for column in self._of_table(rows).columns[1:]])
        else:
            probabilities = self._of_matrix("probabilities", rows, np.float32).reshape(len(rows), -1)
        order = self._places.argsort()
        return probabilities if (order[1:] > order[:-1]).all() else probabilities[:, order]


class Regressor(RegressorMixin, Network):
    """A ReLU network that predicts a number from every column of X, which may have text and missing values.

    Attributes:
        model_: The `trainer.Model`, to save, explain or export.
    """

    def fit(self, X: Any, y: Any) -> Self:
        table, values = self._training_data(X, y)
        numbers = check_array(values, dtype=np.float64, ensure_2d=False, input_name="y")
        self.model_ = self._fitted(table, "regression", numbers, name_of(y))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        rows = self._rows(X)
        if isinstance(rows, Table):
            return np.array(self._of_table(rows)["prediction"])
        return self._of_matrix("numbers", rows, np.float64)


def name_of(y: Any) -> object:
    return getattr(y, "name", None)
