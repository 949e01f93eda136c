"""onnxruntime, and the manual's own snippets, give the command's predictions."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from conftest import PROJECT

QUICK = "--data t.csv --target y --out run --set model.hidden=[[16,8]] --set evaluation.repeats=1"


def snippet(marker: str) -> str:
    manual = "".join((PROJECT / "docs" / page).read_text() for page in ["formats.md", "applying.md"])
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    return next(block for block in blocks if marker in block)


def probabilities(csv: str) -> np.ndarray:
    return pd.read_csv(io.StringIO(csv)).filter(like="p_").to_numpy()


@pytest.mark.parametrize(("offset", "element"), [(2000, "float"), (1e9, "double")])
@pytest.mark.parametrize("name", ["16-8", "logistic", "cca"])
def test_onnx_fills_scales_and_predicts(trainer: Callable[[str], str], offset: float, element: str, name: str) -> None:
    rng = np.random.default_rng(0)
    dose, year, ward = rng.normal(size=300).round(3), rng.integers(0, 20, 300), rng.choice(["a", "b", "c"], 300)
    y = np.where(dose * (year - 10) > 2, "high", np.where(ward == "a", "low", "mid"))
    dose[::17] = np.nan
    pd.DataFrame({"dose": dose, "year": year + offset, "ward": ward, "y": y}).to_csv("t.csv", index=False)
    trainer(QUICK)
    trainer(f"export run/models/{name}.safetensors -o model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)

    session = onnxruntime.InferenceSession("model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["high", "low", "mid"]
    assert json.loads(metadata["inputs"]) == ["dose", "dose=(missing)", "year", "ward=a", "ward=b", "ward=c"]
    assert session.get_inputs()[0].type == f"tensor({element})"
    rows = np.column_stack([dose, np.zeros(300), year + offset, *(ward == level for level in "abc")])
    scope = {"rows": rows}
    exec(snippet("rows.astype(precision)"), scope)  # noqa: S102
    expected = probabilities(trainer(f"predict run/models/{name}.safetensors t.csv"))
    np.testing.assert_allclose(scope["probabilities"], expected, atol=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e9), (1e60, 0)])
@pytest.mark.parametrize("name", ["16-8", "ridge", "cca"])
def test_onnx_predicts_numbers(trainer: Callable[[str], str], scale: float, shift: float, name: str) -> None:
    rng = np.random.default_rng(0)
    dose = rng.normal(size=300).round(3)
    ward = rng.choice(["a", "b"], 300)
    y = shift + scale * (dose**2 + dose + (ward == "a") + rng.normal(size=300))
    dose[::17] = np.nan
    pd.DataFrame({"dose": dose, "ward": ward, "y": y}).to_csv("t.csv", index=False)
    trainer(QUICK)
    trainer(f"export run/models/{name}.safetensors -o model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)

    session = onnxruntime.InferenceSession("model.onnx")
    inputs = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    assert inputs == ["dose", "dose=(missing)", "ward=a", "ward=b"]
    assert [(output.name, output.type) for output in session.get_outputs()] == [("prediction", "tensor(double)")]
    rows = np.column_stack([dose, np.zeros(300), ward == "a", ward == "b"])
    (found,) = session.run(["prediction"], {"input": rows.astype("float32")})
    expected = pd.read_csv(io.StringIO(trainer(f"predict run/models/{name}.safetensors t.csv")))[["prediction"]]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * scale)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_onnx_sums_an_ensemble_with_ramps_and_level_effects(trainer: Callable[[str], str], classes: int) -> None:
    rng = np.random.default_rng(0)
    dose = rng.normal(size=900).round(3)
    level = rng.integers(0, 100, 900)
    y = dose**2 + rng.normal(size=100)[level] * (1 + dose) + rng.normal(size=900)
    dose[::17] = np.nan
    dose[1] = 4096
    table = pd.DataFrame({"dose": dose, "code": [f"c{one}" for one in level]})
    table.assign(y=pd.qcut(y, classes, labels=list("abc"[:classes])) if classes else y).to_csv("t.csv", index=False)
    trainer(f"{QUICK} --set model.curves=true")
    model = "run/models/ensemble.safetensors"
    trainer(f"export {model} -o model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)

    session = onnxruntime.InferenceSession("model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    inputs = json.loads(metadata["inputs"])
    effects = json.loads(metadata["level_effects"])
    assert len(effects) == (3 if classes == 3 else 1)
    members = json.loads(trainer(f"inspect {model} --json"))["members"]
    assert len(members) > 1
    assert any(member["layers"][0] > len(inputs) for member in members)

    # A level that training never saw has no indicator and no effect.
    table.loc[2, "code"] = "unseen"
    table.to_csv("new.csv", index=False)
    names = "code=" + table["code"]
    columns = {name: names == name for name in inputs}
    columns["dose"] = table["dose"]
    columns["code=(other)"] = ~names.isin([*inputs, "code=unseen"])
    columns |= {name: table["code"].map(by_level).fillna(0) for name, by_level in effects.items()}
    (found,) = session.run(None, {"input": np.column_stack([columns[name] for name in inputs]).astype("float32")})
    predicted = trainer(f"predict {model} new.csv")
    expected = probabilities(predicted) if classes else pd.read_csv(io.StringIO(predicted))[["prediction"]].to_numpy()
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["16-8", "additive", "ensemble", "cca"])
@pytest.mark.parametrize("marker", ["import torch", "rows.astype(precision)"])
def test_the_manuals_snippet(trainer: Callable[[str], str], marker: str, name: str) -> None:
    iris = pd.read_csv(PROJECT / "src/dataset/iris.csv").rename(columns={"species": "y"})
    iris.to_csv("t.csv", index=False)
    trainer(f"{QUICK} --set model.curves=true")
    Path(f"run/models/{name}.safetensors").rename("model.safetensors")
    trainer("export model.safetensors -o model.onnx")
    scope = {"rows": iris.drop(columns="y").to_numpy(copy=True)}
    exec(snippet(marker), scope)  # noqa: S102
    expected = probabilities(trainer("predict model.safetensors t.csv"))
    np.testing.assert_allclose(np.asarray(scope["probabilities"]), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["16-8", "ensemble", "ridge"])
def test_the_manuals_torch_snippet_predicts_numbers(trainer: Callable[[str], str], name: str) -> None:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2)).round(3)
    # With no noise one candidate would be far ahead, and there would be no ensemble.
    y = 50 + rows[:, 0] ** 2 + rows[:, 1] + rng.normal(size=300)
    pd.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "y": y}).to_csv("t.csv", index=False)
    trainer(QUICK)
    Path(f"run/models/{name}.safetensors").rename("model.safetensors")
    scope = {"rows": rows}
    exec(snippet("import torch"), scope)  # noqa: S102
    expected = pd.read_csv(io.StringIO(trainer("predict model.safetensors t.csv")))[["prediction"]]
    np.testing.assert_allclose(np.asarray(scope["prediction"]), expected, atol=1e-3)


def assert_columns_predict(trainer: Callable[[str], str], name: str) -> None:
    """The manual's snippet gives what `predict` gives on new.csv, and on its first row by itself."""
    model = f"run/models/{name}.safetensors"
    trainer(f"export {model} --columns -o model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    predicted = pd.read_csv(io.StringIO(trainer(f"predict {model} new.csv")))
    expected = (predicted[["prediction"]] if "lower" in predicted else predicted.filter(regex="^p_")).to_numpy()
    whole = Path("new.csv").read_text()
    for text, rows in [("".join(whole.splitlines(keepends=True)[:2]), 1), (whole, len(expected))]:
        Path("new.csv").write_text(text)
        scope: dict[str, np.ndarray] = {}
        exec(snippet("pandas.read_csv"), scope)  # noqa: S102
        np.testing.assert_allclose(scope["output"], expected[:rows], atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_onnx_takes_the_tables_own_columns(trainer: Callable[[str], str], classes: int) -> None:
    rng = np.random.default_rng(0)
    rows = 900
    level = rng.integers(0, 100, rows)
    table = pd.DataFrame(
        {
            "dose": np.where(np.arange(rows) % 17 == 0, np.nan, rng.normal(size=rows).round(3)),
            "ward name": rng.choice(["North Wing", "élevé", "None", "a b c d e f g h i j", ""], rows),
            "stage": rng.choice(["1", "2.5", "x", "03", "04", "004"], rows),
            "code": [f"c{one}" for one in level],
            "smokes": rng.choice([True, False], rows),
            # The graph has values of its own with these names.
            "scale": 1e9 + rng.integers(0, 20, rows),
            "prediction": rng.integers(0, 20, rows),
            "probabilities": rng.normal(size=rows).round(3),
            "column_0": rng.normal(size=rows).round(3),
        }
    )
    by_level = sum(table[name].astype("category").cat.codes for name in ["ward name", "stage", "smokes"])
    y = table["dose"].fillna(2) ** 2 + 2 * rng.normal(size=100)[level] + by_level + rng.normal(size=rows)
    table.assign(y=pd.qcut(y, classes, labels=list("abc"[:classes])) if classes else y).to_csv("t.csv", index=False)
    trainer(f"{QUICK} --set model.curves=true --set training.epochs=10 --set data.missing=['NA','n/a',-1]")

    wards = [
        "",
        " north   WING ",
        "ÉLEVÉ",
        "Élevé",
        "e\u0301leve\u0301",
        "NA",
        "N/A",
        "North",
        "North Wing 2",
        "unseen",
    ]
    for name, cells in {
        "ward name": wards,
        "stage": ["", "1.0", "2.50", "X", "3", "4", "5"],
        "code": ["", "C7", "new"],
    }.items():
        table.loc[: len(cells) - 1, name] = cells
    table.loc[3, ["dose", "prediction"]] = -1
    table.loc[4, "probabilities"] = np.nan
    table.to_csv("new.csv", index=False)
    for name in ["cca", "16-8"]:
        assert_columns_predict(trainer, name)
    inputs = onnxruntime.InferenceSession("model.onnx").get_inputs()
    assert [column.name for column in inputs] == list(table)


def test_onnx_keeps_letter_case_where_training_did(trainer: Callable[[str], str]) -> None:
    rng = np.random.default_rng(0)
    gene = rng.choice(["aa", "Aa", "AA", "3.1", "3.10"], 300)
    table = pd.DataFrame({"gene": gene, "y": np.unique(gene, return_inverse=True)[1] + rng.normal(size=300)})
    table.to_csv("t.csv", index=False)
    trainer(f"{QUICK} --set data.match_case=true")
    table.loc[:2, "gene"] = ["aA", " Aa", "3.100"]
    table.to_csv("new.csv", index=False)
    assert_columns_predict(trainer, "ridge")


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_onnx_reads_codes_limits_and_ticked_options(trainer: Callable[[str], str], separator: str) -> None:
    rng = np.random.default_rng(0)
    rows = 400
    age = np.where(rng.random(rows) < 0.1, -999, rng.integers(20, 70, rows))
    lead = rng.lognormal(size=rows).round(3)
    spelled = np.select(
        [lead < 0.3, lead < 0.5, lead > 4], ["ND" if separator == "," else "<0.3", "<0.5", ">4"], lead.astype(str)
    )
    is_ticked = rng.random((rows, 4)) < 0.4
    options = np.array(["1", "2", "3", "4"] if separator != ";" else ["Bus", "On foot", "Train", "None"])
    table = pd.DataFrame({"age": age, "lead": spelled, "travel": [separator.join(options[row]) for row in is_ticked]})
    y = (age < 0) + np.log(lead) + is_ticked @ [1, -2, 3, 1] + 2 * ~is_ticked.any(axis=1) + rng.normal(size=rows)
    table.assign(y=y).to_csv("t.csv", index=False)
    trainer(f"{QUICK} --set training.epochs=10")
    inputs = json.loads(trainer("inspect run/model.safetensors --json"))["inputs"]
    assert {"age=(missing)", "lead=(below limit)", "lead=(above limit)", "travel=(missing)"} <= set(inputs)

    table.loc[:10, "lead"] = [
        "",
        "NA",
        "<NA>",
        "-",
        " < 0.2 ",
        "<=0.4",
        "≥5",
        "n.d.",
        "<LOD" if separator == "," else "ND",
        "2e-1",
        "1",
    ]
    unseen = f"{options[2].upper()}{separator} {options[0]}{separator}9"
    table.loc[:4, "travel"] = ["", "NA", ".", unseen, separator.join(options[[1, 0]])]
    table.to_csv("new.csv", index=False)
    for name in ["ridge", "16-8"]:
        assert_columns_predict(trainer, name)

    session = onnxruntime.InferenceSession("model.onnx")
    with pytest.raises(Exception, match="Cast"):
        session.run(None, {"age": np.array([30.0]), "lead": np.array(["3 or so"]), "travel": np.array([""])})
