//! Every backend that is built in must work here. None is skipped, so a missing driver is a failure.

use trainer::Backend;

use crate::sandbox::*;

#[test]
fn backends_agree_and_read_each_others_checkpoints() {
    let sandbox = Sandbox::with(IRIS);
    let mut first = None;
    let short = "--data t.csv --target species --set model.hidden=[[12,9]] --set training.epochs=3 --set evaluation.method=holdout";
    for trained_on in Backend::built_in() {
        let results = sandbox.json(&format!("{short} --backend {trained_on} --out {trained_on}"));
        assert_near(&numbers(&results["cca"]["correlations"]), &[0.984_820_89, 0.471_197_02], 1e-8);
        assert_eq!(sandbox.json_file(&format!("{trained_on}/run.json"))["backend"], trained_on);
        for used_on in Backend::built_in() {
            let found = csv_numbers(
                &sandbox.ok(&format!("predict {trained_on}/models/12-9.safetensors t.csv --backend {used_on}")),
            );
            assert_eq!(found.len(), 450);
            assert_near(&found, first.get_or_insert_with(|| found.clone()), 1e-4);
        }
    }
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
    assert!(!devices.lines().last().unwrap().contains("software"), "{devices}");
}
