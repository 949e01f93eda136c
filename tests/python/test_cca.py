"""`trainer cca` against statsmodels, on random blocks."""

import json
from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.multivariate.cancorr import CanCorr


@pytest.mark.parametrize(("rows", "p", "q"), [(50, 2, 3), (600, 3, 5), (200, 6, 4), (40, 4, 4)])
def test_cca_matches_statsmodels(trainer: Callable[[str], str], rows: int, p: int, q: int) -> None:
    rng = np.random.default_rng(rows)
    both = rng.normal(size=(rows, p + q)) @ (np.eye(p + q) + 0.3 * rng.normal(size=(p + q, p + q)))
    both = both * 10.0 ** rng.integers(-2, 3, p + q) + 5
    names = [f"c{column}" for column in range(p + q)]
    pd.DataFrame(both, columns=names).to_csv("t.csv", index=False)
    ours = json.loads(trainer(f"cca t.csv --x {','.join(names[:p])} --y {','.join(names[p:])} --json"))

    x, y = both[:, :p], both[:, p:]
    fit = CanCorr(y, x)
    tests = fit.corr_test()
    assert_allclose(ours["correlations"], fit.cancorr, rtol=1e-9)
    columns = {"statistic": "Wilks' lambda", "f": "F Value", "df1": "Num DF", "df2": "Den DF", "p": "Pr > F"}
    for test, name in ((ours["wilks"][0], "Wilks' lambda"), (ours["pillai"], "Pillai's trace")):
        expected = tests.stats_mv.loc[name, ["Value", *list(columns.values())[1:]]].astype(float)
        assert_allclose([test[key] for key in columns], expected, rtol=1e-6, atol=1e-14)
    # With unequal blocks, statsmodels' sequential table contradicts its own overall test in the denominator's freedom.
    for key in columns if p == q else ["statistic", "df1"]:
        expected = tests.stats[columns[key]].astype(float)
        assert_allclose([root[key] for root in ours["wilks"]], expected, rtol=1e-6, atol=1e-14)

    # statsmodels scales variates to unit length and leaves their signs open.
    signs = np.sign(np.array(ours["x"]["raw_coefficients"])[0] * fit.x_cancoef[0])
    for side, block, coefficients in (("x", x, fit.x_cancoef), ("y", y, fit.y_cancoef)):
        raw = coefficients * signs * np.sqrt(rows - 1)
        loadings = np.corrcoef(block.T, (block @ raw).T)[: block.shape[1], block.shape[1] :]
        assert_allclose(ours[side]["raw_coefficients"], raw, rtol=1e-6)
        assert_allclose(ours[side]["standardised_coefficients"], raw * block.std(0, ddof=1)[:, None], rtol=1e-6)
        assert_allclose(ours[side]["loadings"], loadings, atol=1e-8)
        assert_allclose(ours[side]["redundancy"], fit.cancorr**2 * (loadings**2).mean(0), rtol=1e-6)
