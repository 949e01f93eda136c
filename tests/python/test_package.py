"""The installed package against the command, on each kind of table."""

import json
import pickle
import re
from collections.abc import Callable
from html import unescape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import trainer
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")

Command = Callable[[str], str]
SMALL: dict[str, Any] = {"hidden": [[8]], "folds": 3, "repeats": 1, "strength": "strong"}
SMALL_FLAGS = (
    "--set model.hidden=[[8]] --set evaluation.folds=3 --set evaluation.repeats=1 --set training.strength=strong"
)
KINDS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "pandas": lambda frame: frame,
    "nullable pandas": lambda frame: frame.convert_dtypes(),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.table(frame),
    "arrow in slices": lambda frame: pa.concat_tables([pa.table(frame)[:37], pa.table(frame)[37:]]),
}


def people(rows: int = 150, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    age = rng.normal(50, 10, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "age": np.where(rng.random(rows) < 0.1, np.nan, age),
            "visits": rng.poisson(20, rows),
            "smokes": rng.random(rows) < 0.4,
            "city": rng.choice(np.array(["Oslo", "São José dos Campos", None]), rows),
            "ward": pd.Categorical(rng.choice(["a", "b", "c"], rows)),
            "cost": age * 3 + rng.normal(0, 9, rows),
            "ill": np.where(age + rng.normal(0, 6, rows) > 52, "yes", "no"),
        }
    )


def findings(results: dict[str, Any]) -> dict[str, Any]:
    """All but the phrase that says how the table was read."""
    return results | {"data": results["data"] | {"format": ""}}


@pytest.fixture(scope="module")
def result() -> trainer.Result:
    return trainer.compare(people(), "ill", **SMALL)


@pytest.mark.parametrize("target", ["ill", "cost"])
def test_a_frame_gives_the_results_of_its_file(command: Command, target: str) -> None:
    frame = people()
    frame.to_csv("t.csv", index=False)
    expected = json.loads(command(f"--data t.csv --target {target} --out run --json {SMALL_FLAGS}"))
    command("predict run/model.safetensors t.csv -o p.parquet")
    predictions = pd.read_parquet("p.parquet")
    scores = pd.read_csv("run/scores.csv")
    for kind, table in {"path": Path("t.csv"), **{kind: make(frame) for kind, make in KINDS.items()}}.items():
        result = trainer.compare(table, target=target, **SMALL)
        assert findings(result.to_dict()) == findings(expected), kind
        ours = result.model.predict(table)
        assert type(ours) is type(result.scores) is (pa.Table if kind == "path" else type(table))
        assert pa.table(ours).to_pydict() == predictions.to_dict("list"), kind
        assert_allclose(result.scores["score"], scores["score"])


def test_an_array_gives_the_results_of_its_frame() -> None:
    frame = people()[["age", "visits", "cost"]].set_axis(["x0", "x1", "x2"], axis=1)
    expected = trainer.compare(frame, "x2", **SMALL)
    array = np.ascontiguousarray(frame)
    for table, target in [(array, -1), (np.asfortranarray(array), 2), (array[:, :2], frame["x2"])]:
        assert trainer.compare(table, target, **SMALL).to_dict() == expected.to_dict()
    for rows in (array, array[:, :2], frame.to_records(index=False)):
        assert_array_equal(expected.model.predict(rows)["upper"], expected.model.predict(frame)["upper"])
    with pytest.raises(ValueError, match="is 5 wide, and the model reads 2 columns"):
        expected.model.predict(np.ones((3, 5)))


def test_checkpoints_pass_both_ways(command: Command, result: trainer.Result) -> None:
    new = people(20, seed=1)
    new.to_parquet("new.parquet")
    result.model.save("m.safetensors")
    loaded = trainer.load(Path("m.safetensors"))
    assert loaded.describe().to_dict() == json.loads(command("inspect m.safetensors --json"))
    for ours, arguments in [
        (loaded.predict(new, threshold=0.2, keep=["id"]), "predict --threshold 0.2 --keep id"),
        (loaded.explain(new, label="no"), "explain --class no"),
        (loaded.contributions(new), "explain --contributions"),
    ]:
        command(f"{arguments} m.safetensors new.parquet -o out.parquet")
        assert ours.equals(pd.read_parquet("out.parquet"))
    evaluation = loaded.evaluate(new, by="smokes")
    printed = command("evaluate m.safetensors new.parquet --by smokes --json --report page.html")
    assert (evaluation.to_dict(), evaluation.report) == (json.loads(printed), Path("page.html").read_text())
    for flag in ("", "--columns"):
        loaded.export_onnx("ours.onnx", columns=bool(flag))
        command(f"export m.safetensors -o theirs.onnx {flag}")
        assert Path("ours.onnx").read_bytes() == Path("theirs.onnx").read_bytes()


def test_cca_gives_the_commands_analysis(command: Command) -> None:
    people().to_csv("t.csv", index=False)
    between = json.loads(command("cca t.csv --x age,visits --y cost,ward --json"))
    assert trainer.cca(people(), x=["age", 2], y=["cost", "ward"]).to_dict() == between
    against = json.loads(command("cca t.csv --target ill --ridge 0.5 --permutations 19 --json"))
    assert trainer.cca("t.csv", target="ill", ridge=0.5, permutations=19).correlations == against["correlations"]


def test_every_way_to_give_a_key_means_the_same(tmp_path: Path) -> None:
    (tmp_path / "c.toml").write_text("[training]\nepochs = 3")
    common: dict[str, Any] = {"builtin": "iris", "hidden": np.array([[4]]), "repeats": 1, "report": False}
    ways: list[dict[str, Any]] = [
        {"epochs": np.int64(3)},
        {"training": {"epochs": 3}},
        {"training.epochs": 3},
        {"config": tmp_path / "c.toml"},
    ]
    assert [trainer.compare(**common, **way).settings.training.epochs for way in ways] == [3] * 4


def test_a_keys_bare_name_is_never_ambiguous() -> None:
    sections = trainer.compare(builtin="iris", **SMALL).settings
    names = [name for keys in sections.values() if isinstance(keys, trainer.Record) for name in keys]
    assert len({*names, *sections}) == len(names) + len(sections)


def test_an_index_is_no_column_unless_it_has_a_name_and_repeats() -> None:
    frame = people().drop(columns="id").sort_values("ill", ignore_index=True).sample(100, random_state=0)
    for index in (frame.index, frame.index.rename("row")):
        result = trainer.compare(frame.set_axis(index), "ill", **SMALL)
        assert [column.name for column in result.data.columns] == list(frame)
        assert result.model.predict(frame.set_axis(index)).index.equals(index)
    visits = frame.set_axis(pd.Index(np.arange(100) % 25, name="patient"))
    assert trainer.compare(visits, "ill", groups="patient", **SMALL).units.count == 25


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.5, 2.0], ["007", "8"], ["no", "yes"]])
def test_predictions_can_be_compared_with_the_target(labels: list[Any]) -> None:
    frame = people().assign(ill=lambda frame: np.array(labels)[(frame["ill"] == "yes").astype(int)])
    model = trainer.compare(frame, "ill", **SMALL).model
    assert model.classes == labels
    assert (model.predict(frame)["prediction"] == frame["ill"]).mean() > 0.7


def test_pandas_own_types_read_as_their_file_does(command: Command) -> None:
    frame = people()
    frame["band"] = pd.cut(frame["age"], 3)
    frame["month"] = pd.period_range("2020-01", periods=len(frame), freq="M")[::-1]
    frame["mixed"] = frame["cost"].astype(object).where(frame["smokes"], "?")
    frame["nothing"] = None
    frame.to_csv("t.csv", index=False)
    assert findings(trainer.compare(frame, "ill", **SMALL).to_dict()) == findings(
        trainer.compare("t.csv", "ill", **SMALL).to_dict()
    )


def test_a_result_shows_itself_and_survives_pickling(result: trainer.Result) -> None:
    copy = pickle.loads(pickle.dumps(result))
    assert copy.model.predict(people()).equals(result.model.predict(people()))
    assert copy.scores.equals(result.scores)
    assert copy.verdict.rmse is None and copy.verdict.accuracy > 0.7
    assert copy.verdict.summary.split()[0] in repr(copy)
    (page,) = re.findall(r'^<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>$', copy._repr_html_())
    assert unescape(page).endswith(result.report) and "<svg" in result.report
    assert "age" in list(copy.coefficients["input"]) and "age" in list(copy.effects["column"])
    assert set(copy.importance["column"]) <= set(copy.features)


def test_notes_are_warnings_at_the_callers_line(result: trainer.Result) -> None:
    with pytest.warns(trainer.TrainerWarning, match="level not seen in training") as caught:
        result.model.predict(people(5).assign(city="Rome"))
    assert {warning.filename for warning in caught} == {__file__}
    with pytest.warns(trainer.TrainerWarning, match="no target"):
        trainer.compare(people(), "age", **SMALL)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"target": "il"}, ValueError, "target.*did you mean `ill`"),
        ({"target": None}, ValueError, "target"),
        ({"target": 8}, ValueError, "target: there is no column 8"),
        ({"target": [1, 2]}, ValueError, "target: has 2 values"),
        ({"epoch": 3}, TypeError, "'epoch'; did you mean 'epochs'"),
        ({"epochs": -3}, ValueError, "epochs"),
        ({"epochs": object()}, TypeError, "epochs"),
        ({"dropout": float("nan")}, ValueError, "dropout"),
        ({"training": 3}, TypeError, "training"),
        ({"threads": 0}, ValueError, "threads"),
        ({"backend": "tpu"}, ValueError, "backend"),
        ({"table": 3}, TypeError, "table"),
        ({"table": pl.from_pandas(people()).lazy()}, TypeError, "table: .*LazyFrame"),
        ({"table": people(0)}, ValueError, "no (data )?rows"),
        ({"table": pd.concat([people(), people()], axis=1)}, ValueError, "id"),
        ({"table": "absent.csv"}, FileNotFoundError, "absent.csv"),
        ({"table": "absent.csv", "target": 1}, TypeError, "target: .*by name"),
    ],
)
def test_errors_name_the_argument(arguments: dict[str, Any], error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        trainer.compare(**{"table": people(), "target": "ill", **arguments})


def test_a_file_that_is_no_checkpoint_is_refused() -> None:
    with pytest.raises(ValueError, match="test_package.py"):
        trainer.load(__file__)


def test_the_manuals_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 5
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), {})  # noqa: S102
