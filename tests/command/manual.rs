//! What the docs tell a user to type must work.

use std::fs;

use crate::sandbox::*;

fn page(name: &str) -> String {
    fs::read_to_string(project().join(name)).unwrap()
}

/// Runs each line of a page's `sh` blocks that calls the command, and says how many there were.
fn run_commands(sandbox: &Sandbox, page: &str) -> usize {
    let blocks = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let lines = blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap());
    let commands =
        lines.filter_map(|line| line.strip_prefix("cargo run --release -- ").or(line.strip_prefix("trainer ")));
    let run = |command: &str| match command.split_once(" > ") {
        Some((command, file)) => sandbox.write(file.trim(), sandbox.ok(command)),
        None => drop(sandbox.ok(command)),
    };
    commands.map(run).count()
}

#[test]
fn the_readmes_commands_run() {
    let sandbox = Sandbox::with_copy_of("configs");
    fs::create_dir_all(sandbox.path("src/dataset")).unwrap();
    sandbox.write("src/dataset/iris.csv", IRIS);
    assert!(run_commands(&sandbox, &page("README.md")) >= 5);
}

#[test]
fn every_config_runs() {
    let sandbox = Sandbox::with_copy_of("configs");
    for file in fs::read_dir(project().join("configs")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
        let results = sandbox.json(&format!("--config configs/{name}.toml"));
        assert!(sandbox.bytes(&format!("artifacts/{name}/report.html")).len() < 5_000_000, "{name}");
        if ["circles", "spirals", "xor"].contains(&name.as_str()) {
            assert_eq!(results["verdict"]["answer"], "network-is-better", "{name}");
        }
    }
}

#[test]
fn a_starter_config_runs_and_its_comments_are_the_defaults() {
    let sandbox = Sandbox::with(IRIS);
    let starter = sandbox.ok("init t.csv --target species");
    let is_key = |line: &&str| line.split(" = ").next().is_some_and(|key| line.contains(" = ") && !key.contains(' '));
    let uncommented =
        starter.lines().map(|line| format!("{}\n", line.strip_prefix("# ").filter(is_key).unwrap_or(line)));
    sandbox.write("starter.toml", &starter);
    sandbox.write("explicit.toml", uncommented.collect::<String>());
    assert_ne!(sandbox.text("explicit.toml"), starter);
    assert_eq!(sandbox.json("--config explicit.toml --out run"), sandbox.json("--config starter.toml --out run"));
}

#[test]
fn the_config_reference_has_every_key() {
    let reference = page("docs/config.md");
    let settings = serde_json::json!(trainer::Config::default());
    for key in
        settings.as_object().unwrap().values().filter_map(|section| section.as_object()).flat_map(|keys| keys.keys())
    {
        assert!(reference.contains(&format!("| `{key}` |")), "docs/config.md lacks {key}");
    }
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    assert_mentions(&Sandbox::new().ok("--help"), &["Examples:", "predict"]);
    assert_mentions(&Sandbox::new().ok("completions bash"), &["--shard", "explain"]);
}
