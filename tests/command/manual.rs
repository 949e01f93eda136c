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
    let run = |command: String| match command.split_once(" > ") {
        Some((command, file)) => sandbox.write(file.trim(), sandbox.ok(command)),
        None => drop(sandbox.ok(&command)),
    };
    commands.map(|command| command.replace('\'', "")).map(run).count()
}

#[test]
fn the_readmes_commands_run() {
    let sandbox = Sandbox::with_copy_of("configs");
    fs::create_dir_all(sandbox.path("src/dataset")).unwrap();
    sandbox.write("src/dataset/iris.csv", IRIS);
    assert!(run_commands(&sandbox, &page("README.md")) >= 5);
}

/// Made-up people with the columns that the tutorial names. Their odds of a high income peak at 50.
fn census(seed: u64, rows: usize) -> String {
    let mut random = Random::new(seed);
    table("age,sex,hours,income", rows, |_| {
        let age = (45.0 + 14.0 * random.normal()).round();
        let sex = if random.normal() > 0.0 { "Male" } else { "Female" };
        let hours = 40.0 + 10.0 * random.normal();
        let merit = 0.5 - ((age - 50.0) / 10.0).powi(2) + (hours - 40.0) / 20.0 + 0.7 * random.normal();
        format!("{age},{sex},{hours:.1},{}", if merit > 0.0 { ">50K" } else { "<=50K" })
    })
}

#[test]
fn the_tutorials_commands_run_and_find_that_age_bends() {
    let sandbox = Sandbox::new();
    sandbox.write("census.csv", census(0, 500));
    sandbox.write("others.csv", census(1, 200));
    assert!(run_commands(&sandbox, &page("docs/tutorial.md")) >= 8);
    assert_mentions(&sandbox.json_file("artifacts/census/results.json")["verdict"]["summary"], &["`age`"]);
    assert_mentions(&sandbox.text("validation.html"), &["Female", "0.3 (in use)"]);
    assert_eq!(sandbox.text("predictions.csv").lines().count(), 201);
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    let pages = fs::read_dir(project().join("docs")).unwrap().map(|file| file.unwrap().path());
    for path in pages.filter(|path| path.extension() == Some("md".as_ref())).chain([project().join("README.md")]) {
        let text = fs::read_to_string(&path).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            assert!(path.parent().unwrap().join(link).exists(), "{} links to {link}", path.display());
        }
    }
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
