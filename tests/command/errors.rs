//! Wrong commands, configs and checkpoints get a short message with the cause.

use crate::sandbox::*;

#[test]
fn a_wrong_config_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::with(IRIS);
    let cases: [(&str, &[&str]); 9] = [
        ("[training]\nepoch = 5", &["line 5", "`epoch`", "`epochs`"]),
        ("[model]\nepochs = 5", &["line 5", "[training]"]),
        ("[model]\nhidden = [[15, 0]]", &["model.hidden", "0 is out of range"]),
        ("[model]\nhidden = [[100000]]", &["model.hidden", "at most 16384"]),
        ("[training]\nlearning_rate = nan", &["training.learning_rate"]),
        ("[training]\nrecipe = 'best'", &["line 5", "plain, tuned"]),
        ("[evaluation]\nfolds = 51", &["evaluation.folds", "the most that can work is 50"]),
        ("[evaluation]\nseeds = 1000000", &["runs", "limit"]),
        ("features = ['species']", &["`species` is the target"]),
    ];
    for (tail, words) in cases {
        sandbox.write("c.toml", format!("[data]\npath = 't.csv'\ntarget = 'species'\n{tail}\n"));
        sandbox.refuses("--config c.toml", 2, words);
    }
    sandbox.refuses("--config none.toml", 2, &["none.toml"]);
    sandbox.refuses("--data none.csv --target y", 1, &["none.csv"]);
    sandbox.refuses("--data t.csv --target specis", 2, &["`specis`", "did you mean `species`"]);
    sandbox.refuses("--data t.csv --target species --set training.epoch=1", 2, &["`epochs`"]);
    sandbox.refuses("--data t.csv --target species --shard 4/3", 2, &["I/N"]);
    assert!(!sandbox.path("artifacts").exists());
}

#[test]
fn a_plan_that_cannot_fit_in_memory_is_refused_with_the_figure() {
    let command = "--set data.builtin=xor --set model.hidden=[[14000,14000]] --set evaluation.seeds=20000";
    Sandbox::new().refuses(command, 1, &["GB of memory"]);
}

#[test]
fn a_damaged_checkpoint_is_named_with_the_cause() {
    let sandbox = Sandbox::with(IRIS);
    sandbox.quick("--target species");
    let whole = sandbox.bytes("run/model.safetensors");
    let changed = |at: usize| whole.iter().enumerate().map(|(index, byte)| byte ^ u8::from(index == at)).collect();
    let format = br#"\"format\":2"#;
    let digit = whole.windows(format.len()).position(|window| window == format).unwrap() + format.len() - 1;
    let newer = [&whole[..digit], b"9", &whole[digit + 1..]].concat();
    let cases = [
        (whole[..whole.len() - 5].to_vec(), "cut short"),
        (changed(whole.len() - 3), "checksum"),
        (newer, "format 9"),
        (IRIS.into(), "not a trainer checkpoint"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("bad.safetensors", bytes);
        sandbox.refuses("predict bad.safetensors t.csv", 1, &["bad.safetensors", cause]);
    }
    for at in 0..whole.len() {
        sandbox.write("bad.safetensors", changed(at));
        assert!(trainer::Model::load(sandbox.path("bad.safetensors")).is_err(), "byte {at} changed unnoticed");
    }
}

#[test]
fn a_diverged_network_is_named_and_never_saved() {
    let sandbox = Sandbox::with(IRIS);
    let results = sandbox.quick("--target species --set training.learning_rate=1e30");
    assert_mentions(&results["notes"], &["`4` diverged", "lower training.learning_rate"]);
    assert_eq!(results["verdict"]["answer"], "inconclusive");
    assert!(
        sandbox.path("run/models/logistic.safetensors").exists() && !sandbox.path("run/models/4.safetensors").exists()
    );
}
