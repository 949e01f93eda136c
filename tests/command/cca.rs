//! `trainer cca`. `tests/python` holds it to statsmodels on other tables.

use crate::sandbox::*;

/// From R: `summary(manova(as.matrix(iris[, 1:4]) ~ Species, iris), test = ...)`.
#[test]
fn iris_against_its_classes_matches_r() {
    let analysis = Sandbox::with(IRIS).json("cca t.csv --target species");
    assert_near(&numbers(&analysis["correlations"]), &[0.984_820_89, 0.471_197_02], 1e-8);
    for (test, statistic, f, df2) in
        [(&analysis["wilks"][0], 0.023_438_63, 199.1453, 288.0), (&analysis["pillai"], 1.191_899, 53.466_49, 290.0)]
    {
        assert_near(&numbers(&test["statistic"]), &[statistic], 5e-7);
        assert_near(&["f", "df1", "df2"].map(|key| test[key].as_f64().unwrap()), &[f, 8.0, df2], 5e-5);
    }
    assert_eq!(analysis["permutation"]["p"], 0.001);
}

#[test]
fn scores_are_uncorrelated_variates_of_unit_variance() {
    let sandbox = Sandbox::with(IRIS);
    let analysis = sandbox.json("cca t.csv --x sepal_length,sepal_width --y petal_length,petal_width --scores s.csv");
    let scores = csv_numbers(&sandbox.text("s.csv"));
    let rho = numbers(&analysis["correlations"]);
    let covariance = |(a, b): (usize, usize)| scores.chunks(5).map(|row| row[a] * row[b]).sum::<f64>() / 149.0;
    let found = [(1, 1), (4, 4), (1, 2), (1, 4), (1, 3), (2, 4)].map(covariance);
    assert_near(&found, &[1.0, 1.0, 0.0, 0.0, rho[0], rho[1]], 1e-10);
    let loadings = numbers(&analysis["x"]["loadings"]);
    for root in 0..2 {
        assert!(loadings[root] + loadings[2 + root] > 0.0, "the larger loading is positive");
    }
    let ridged = sandbox.json("cca t.csv --x 1,2 --y 3,4 --ridge 0.5");
    assert!(numbers(&ridged["correlations"])[0] < rho[0] && ridged["pillai"].is_null());
}
