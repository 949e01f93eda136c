//! The paper's tables. The expected figures were computed with NumPy and JAX; `docs/paper.md` has them.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn three_layers_fit_the_rows_that_cca_misses() {
    let sandbox = Sandbox::with_copy_of("configs");
    assert_mentions(
        &sandbox.ok("--config configs/three_layers.toml"),
        &["50/47/53", "50/50/50", "0.98482089", "0.47119702", "best of 10"],
    );
    let results = sandbox.json_file("artifacts/three_layers/results.json");
    assert_eq!(candidate(&results, "cca")["confusion"], json!([[50, 0, 0], [0, 47, 3], [0, 0, 50]]));
    assert_eq!((&results["verdict"], &candidate(&results, "15-15-15")["parameters"]), (&json!(null), &json!(603)));

    let elsewhere = Sandbox::with(IRIS);
    elsewhere.write("copy", sandbox.bytes("artifacts/three_layers/model.safetensors"));
    assert_eq!(elsewhere.json("evaluate copy t.csv")["confusion"], json!([[50, 0, 0], [0, 50, 0], [0, 0, 50]]));
}

#[test]
fn each_cca_rule_misses_the_rows_that_numpy_misses() {
    for (rule, expected) in [("per-class", [71, 73, 84]), ("pooled", [71, 84, 134])] {
        let sandbox = Sandbox::with(IRIS);
        sandbox.quick(&format!("--target species --set cca.rule={rule}"));
        let predictions = sandbox.ok("predict run/models/cca.safetensors t.csv");
        let rows = predictions.lines().zip(IRIS.lines()).enumerate().skip(1);
        let wrong = rows.filter(|(_, (predicted, row))| predicted.split(',').next() != row.rsplit(',').next());
        assert_eq!(wrong.map(|(row, _)| row).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_share_of_perfect_seeds_agrees_with_jax() {
    let results = Sandbox::with_copy_of("configs").json("--config configs/paper.toml");
    for (name, in_jax) in [("15", 0), ("20", 0), ("30", 0), ("15-15", 1), ("20-20", 7), ("30-30", 31), ("15-15-15", 31)]
    {
        let ours = candidate(&results, name)["perfect_runs"].as_f64().unwrap();
        let in_jax = f64::from(in_jax);
        // Three standard deviations of the difference between two counts out of 40.
        let share = (ours + in_jax) / 80.0;
        assert!(
            (ours - in_jax).abs() <= 3.0 * (80.0 * share * (1.0 - share)).sqrt(),
            "{name}: {ours} against {in_jax}"
        );
    }
}
