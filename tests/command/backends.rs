//! Every backend that is built in must work here. None is skipped, so a missing driver is a failure.

use trainer::Backend;

use crate::checkpoints::Parts;
use crate::numbers::{column, plane};
use crate::sandbox::*;
use crate::units::figure;

const SHORT: &str = "--data t.csv --set model.hidden=[[12,9]] --set training.epochs=3 --set evaluation.method=holdout --set output.report=false";

fn member_pass(parts: &Parts, prefix: &str, scaled: &[f64]) -> Vec<f64> {
    let tensor = |name: &str| parts.tensors[&format!("{prefix}{name}")].values();
    let piece =
        |(source, piece): (f64, &[f64])| ((scaled[source as usize] - piece[0]) * piece[1]).clamp(piece[2], piece[3]);
    let mut values: Vec<f64> = tensor("sources").into_iter().zip(tensor("pieces").chunks(4)).map(piece).collect();
    for layer in 0..parts.tensors.keys().filter(|name| name.starts_with(prefix) && name.ends_with(".bias")).count() {
        let inputs: Vec<f64> = values.iter().map(|&value| if layer > 0 { value.max(0.0) } else { value }).collect();
        let weights = tensor(&format!("layers.{layer}.weight"));
        values = tensor(&format!("layers.{layer}.bias"));
        for (value, weights) in values.iter_mut().zip(weights.chunks(inputs.len())) {
            *value += weights.iter().zip(&inputs).map(|(weight, input)| weight * input).sum::<f64>();
        }
    }
    values
}

/// What the checkpoint's tensors give for one row, in f64 and by `docs/formats.md` alone.
fn forward_pass(parts: &Parts, row: &[f64]) -> Vec<f64> {
    let tensor = |name: &str| parts.tensors[name].values();
    let shift = tensor("input.shift");
    let scale = tensor("input.scale");
    let scaled: Vec<f64> = (0..row.len()).map(|input| (row[input] - shift[input]) * scale[input]).collect();
    let members = parts.envelope["content"]["members"].as_array().unwrap();
    let mut values = Vec::new();
    for (index, member) in members.iter().enumerate() {
        let outputs = member_pass(parts, &format!("members.{index}."), &scaled);
        values.resize(outputs.len(), 0.0);
        values.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += figure(&member["weight"]) * output);
    }
    let head = &parts.envelope["content"]["head"];
    if head["kind"] == "identity" {
        return vec![figure(&head["shift"]) + figure(&head["scale"]) * values[0]];
    }
    let total: f64 = values.iter().map(|logit| logit.exp()).sum();
    values.iter().map(|logit| logit.exp() / total).collect()
}

/// Trains on each backend, with its own step and with Burn's, and predicts from each checkpoint on each backend.
/// The target is the table's last column, and `read` takes the model's outputs from what `predict` writes.
fn assert_backends_agree(csv: &str, read: fn(&str) -> Vec<f64>, correlations: &[f64]) {
    let sandbox = Sandbox::with(csv);
    let names: Vec<&str> = csv.lines().next().unwrap().split(',').collect();
    let (target, features) = names.split_last().unwrap();
    let columns: Vec<Vec<f64>> = features.iter().map(|name| column(csv, name)).collect();
    let rows: Vec<Vec<f64>> = (0..columns[0].len()).map(|row| columns.iter().map(|one| one[row]).collect()).collect();
    let train = |backend: &str, step: &str| -> Vec<f64> {
        let options =
            format!("--target {target} --backend {backend} --set training.step={step} --out {backend}-{step}");
        let results = sandbox.json(&format!("{SHORT} {options}"));
        assert_near(&numbers(&results["cca"]["correlations"]), correlations, 1e-8);
        assert_eq!(sandbox.json_file(&format!("{backend}-{step}/run.json"))["backend"], backend);
        let parts = Parts::of(&sandbox.bytes(&format!("{backend}-{step}/models/12-9.safetensors")));
        rows.iter().flat_map(|row| forward_pass(&parts, row)).collect()
    };
    let mut first = None;
    for trained_on in Backend::built_in() {
        let by_autodiff = train(trained_on, "burn");
        let expected = train(trained_on, "auto");
        assert_near(&expected, &by_autodiff, 1e-4);
        assert_near(&expected, first.get_or_insert(by_autodiff), 1e-4);
        for used_on in Backend::built_in() {
            let command = format!("predict {trained_on}-auto/models/12-9.safetensors t.csv --backend {used_on}");
            assert_near(&read(&sandbox.ok(&command)), &expected, 1e-5);
        }
    }
}

#[test]
fn backends_agree_on_classes_and_read_each_others_checkpoints() {
    assert_backends_agree(IRIS, csv_numbers, &[0.984_820_89, 0.471_197_02]);
}

#[test]
fn backends_agree_on_numbers_and_read_each_others_checkpoints() {
    let csv = plane(0, 100);
    let [a, b, y] = ["a", "b", "y"].map(|name| column(&csv, name));
    let covariance = |left: &[f64], right: &[f64]| {
        let products: f64 = left.iter().zip(right).map(|(left, right)| left * right).sum();
        products - left.iter().sum::<f64>() * right.iter().sum::<f64>() / 100.0
    };
    let correlation = |left: &[f64], right: &[f64]| {
        covariance(left, right) / (covariance(left, left) * covariance(right, right)).sqrt()
    };
    // The multiple R of two predictors, from the three correlations.
    let ay = correlation(&a, &y);
    let by = correlation(&b, &y);
    let ab = correlation(&a, &b);
    let multiple_r = ((ay * ay + by * by - 2.0 * ay * by * ab) / (1.0 - ab * ab)).sqrt();
    assert_backends_agree(&csv, |output| column(output, "prediction"), &[multiple_r]);
}

#[test]
fn the_papers_main_experiment_runs_on_each_backend() {
    for backend in Backend::built_in() {
        let output =
            Sandbox::with_copy_of("configs").ok(&format!("--config configs/three_layers.toml --backend {backend}"));
        assert_mentions(&output, &["50/47/53", backend]);
        assert!(
            output.lines().any(|line| line.trim().starts_with("15-15-15") && line.contains("50/50/50")),
            "{output}"
        );
    }
}

#[test]
fn a_backend_that_is_not_built_in_gives_its_cargo_line() {
    for backend in ["flex", "ndarray", "wgpu"].into_iter().filter(|name| !Backend::built_in().contains(name)) {
        let command = format!("--set data.builtin=iris --backend {backend}");
        Sandbox::new().refuses(&command, 2, &[&format!("cargo build --release --features {backend}")]);
    }
    assert_mentions(&Sandbox::new().ok("devices"), &Backend::built_in());
}

#[cfg(all(feature = "wgpu", target_os = "linux"))]
#[test]
fn with_no_adapter_wgpu_says_what_to_install_and_auto_goes_on() {
    let sandbox = Sandbox::with(IRIS);
    let without_drivers = |backend: &str| {
        let mut command = sandbox.command(&format!("{QUICK} --target species --backend {backend}"));
        command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json").output().unwrap()
    };
    assert_mentions(&String::from_utf8_lossy(&without_drivers("wgpu").stderr), &["mesa-vulkan-drivers"]);
    assert!(without_drivers("auto").status.success());
    assert_eq!(sandbox.json_file("run/run.json")["device"], "CPU");
    let devices = sandbox.ok("devices");
    let taken = devices.lines().last().unwrap();
    // Either a real GPU, or the reason for taking none.
    assert_eq!(
        taken.starts_with("auto takes wgpu"),
        !taken.contains("software") && !taken.contains("since"),
        "{devices}"
    );
}
