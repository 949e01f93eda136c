"""The scikit-learn estimators."""

import pickle
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import trainer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")

QUICK: dict[str, Any] = {"hidden": (8,), "epochs": 40, "threads": 1}


def numbers(rows: int = 200, columns: int = 3) -> np.ndarray:
    return np.random.default_rng(rows).normal(size=(rows, columns))


@pytest.mark.parametrize("estimator", [trainer.Classifier(), trainer.Regressor()], ids=["classes", "numbers"])
def test_scikit_learns_own_checks_pass(estimator: Any) -> None:
    outcomes = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [(one["check_name"], one["exception"]) for one in outcomes if one["status"] == "failed"] == []
    # That one runs only if SCIPY_ARRAY_API is set.
    assert {one["check_name"] for one in outcomes if one["status"] != "passed"} <= {"check_array_api_input"}
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "labels",
    [
        [10, 2, -1],
        np.array([3, 200, 7], np.uint8),
        [True, False],
        [2.0, 1.0],
        ["b", "B", "NA", ".", "1", "1.0", "10", "9"],
        ["", " ", "a b", "a  b"],
        np.array(["é", "e\u0301"], object),
        [2**62, 2**62 + 1],
    ],
)
def test_labels_come_back_as_they_were_given(labels: Any) -> None:
    codes = np.arange(240) % len(labels)
    y = np.asarray(labels)[codes]
    for X in (np.eye(len(labels))[codes], pd.DataFrame({"word": np.array(list("abcdefgh"))[codes]})):
        fitted = trainer.Classifier(**QUICK).fit(X, y)
        assert fitted.predict(X).dtype == y.dtype
        assert_array_equal(fitted.predict(X), y)
        assert_array_equal(fitted.classes_[fitted.predict_proba(X).argmax(axis=1)], y)


def test_every_row_and_column_is_used() -> None:
    y = numbers()[:, 0]
    X = pd.DataFrame(
        {"id": np.arange(200), "leak": 2 * y, "twin": 2 * y, "constant": 1, "code": np.where(y > 1, -999, y), "y": y}
    )
    X.loc[200] = X.sum()
    fitted = trainer.Regressor(**QUICK).fit(X, X["y"])
    assert fitted.model_.features == fitted.model_.describe().inputs == list(X) == list(fitted.feature_names_in_)
    assert fitted.model_.describe().provenance.rows == 201
    copy = pd.DataFrame({"label": np.arange(200) % 2, "noise": y})
    assert trainer.Classifier(**QUICK).fit(copy, copy["label"]).score(copy, copy["label"]) == 1


def test_whole_numbers_are_a_quantity_to_a_regressor_and_classes_to_a_classifier() -> None:
    X = numbers()
    assert trainer.Regressor(**QUICK).fit(X, X[:, 0] > 0).model_.task == "regression"
    assert trainer.Classifier(**QUICK).fit(X, np.arange(200) // 2).predict_proba(X).shape == (200, 100)


def test_any_layout_of_the_same_numbers_gives_the_same_predictions() -> None:
    X = numbers(30_000).astype(np.float32).astype(float)
    X[::7, 1] = np.nan
    fitted = trainer.Regressor((8,), epochs=1).fit(X[:500], X[:500, 0])
    expected = fitted.model_.predict(X)["prediction"]
    wide = np.repeat(X, 2, axis=1)
    unaligned = np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape)
    for layout in (X, np.asfortranarray(X), X.astype(np.float32), wide[:, ::2], X.astype(">f8"), unaligned, X.tolist()):
        assert_allclose(fitted.predict(layout), expected, atol=1e-5)
    assert_allclose(fitted.predict(X[7:8]), expected[7:8], atol=1e-5)
    X[20_000, 2] = -np.inf
    with pytest.raises(ValueError, match="20001: -inf in column `x2`"):
        fitted.predict(X)


def test_each_kind_of_frame_gives_the_same_model() -> None:
    X = pd.DataFrame(numbers(), columns=["a", "b", "c"])
    y = X["a"] > 0
    for frame in (X, X.assign(word=np.where(y, "high", None), flag=X["b"] > 0)):
        expected = trainer.Classifier(**QUICK).fit(frame, y).predict_proba(frame)
        for table in (pl.from_pandas(frame), pa.table(frame), frame.convert_dtypes(), frame.to_numpy()):
            assert_allclose(trainer.Classifier(**QUICK).fit(table, y).predict_proba(table), expected, atol=1e-6)


def test_a_categorical_of_numbers_is_a_category() -> None:
    X = pd.DataFrame({"ward": pd.Categorical(np.arange(90) % 3)})
    fitted = trainer.Regressor(hidden=()).fit(X, X["ward"] == 1)
    assert fitted.model_.describe().inputs == ["ward=0", "ward=1", "ward=2"]
    assert fitted.score(X, X["ward"] == 1) > 0.99


def test_they_work_in_pipelines_and_searches() -> None:
    X = numbers()
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    search = GridSearchCV(trainer.Classifier(epochs=100), {"hidden": [(), (16,)]}, cv=2).fit(X, y)
    assert search.best_params_ == {"hidden": (16,)} and search.best_score_ > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))
    pipeline = make_pipeline(StandardScaler(), trainer.Regressor(**QUICK))
    assert cross_val_score(pipeline, X, X.sum(axis=1), cv=2).min() > 0.9


def test_the_seed_decides_and_the_threads_do_not() -> None:
    X = numbers()
    first = trainer.Regressor(**QUICK)
    predict = lambda **changes: clone(first).set_params(**changes).fit(X, X[:, 0]).predict(X)
    assert_array_equal(predict(), predict(threads=2))
    assert not np.array_equal(predict(), predict(random_state=1))


def test_the_command_reads_an_estimators_model(command: Callable[[str], str]) -> None:
    X = pd.DataFrame(numbers(), columns=["a", "b", "c"])
    fitted = trainer.Classifier(**QUICK).fit(X, np.where(X["a"] > 0, "up", "down"))
    fitted.model_.save("m.safetensors")
    X.to_csv("t.csv", index=False)
    command("predict m.safetensors t.csv -o p.csv")
    assert_allclose(pd.read_csv("p.csv")[["p_down", "p_up"]], fitted.predict_proba(X), atol=1e-6)


def test_predicting_copies_no_input() -> None:
    X = numbers(50_000, 20)
    fitted = trainer.Regressor((4,), epochs=1).fit(X[:100], X[:100, 0])
    for table in (X, np.asfortranarray(X), pd.DataFrame(X)):
        tracemalloc.start()
        fitted.predict(table)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 10


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({"hidden": (8, -1)}, "hidden"), ({"random_state": -1}, "random_state"), ({"dropout": 2}, "dropout")],
)
def test_a_wrong_parameter_is_named(parameters: dict[str, Any], words: str) -> None:
    with pytest.raises(ValueError, match=words):
        trainer.Regressor(**parameters).fit(numbers(), numbers()[:, 0])


def test_an_infinity_beside_text_is_refused() -> None:
    X = pd.DataFrame({"size": [np.inf, 1, 2, 3], "word": list("abab")})
    with pytest.raises(ValueError, match="infinity"):
        trainer.Regressor(**QUICK).fit(X, [1, 2, 3, 4])
