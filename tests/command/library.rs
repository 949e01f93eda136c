//! The library, on frames, as a binding uses it.

use trainer::polars::df;
use trainer::polars::prelude::{Categories, DataFrame, DataType};
use trainer::{
    Backend, BackendChoice, Cancellation, CcaAnalysis, CcaRequest, Config, Error, Event, Experiment, Model, Note,
    Results, to_json,
};

use crate::numbers::{column, plane};
use crate::promises::two_classes;
use crate::sandbox::*;
use crate::units::{cells, normals, yes_if};

/// The one that a sandbox gives the command.
pub const BACKEND: BackendChoice = if cfg!(feature = "flex") { BackendChoice::Flex } else { BackendChoice::Auto };

/// The settings of [`QUICK`].
fn quick_config() -> Config {
    Config::from_toml("data.target = 'y'\nmodel.hidden = [[4]]\ntraining.epochs = 3\nevaluation.repeats = 1").unwrap()
}

fn experiment(frame: &DataFrame) -> Experiment {
    Experiment::on_frame(frame, quick_config()).backend(BACKEND)
}

/// One table, as text and as a frame.
struct Example {
    csv: String,
    frame: DataFrame,
    /// The column of predictions that holds numbers.
    output: &'static str,
    penalised: &'static str,
}

fn of_classes() -> Example {
    let csv = two_classes(0, 200);
    let labels: Vec<&str> = csv.lines().skip(1).map(|line| line.rsplit(',').next().unwrap()).collect();
    let frame = df!("a" => column(&csv, "a"), "b" => column(&csv, "b"), "y" => labels).unwrap();
    Example { csv, frame, output: "p_yes", penalised: "logistic" }
}

fn of_numbers() -> Example {
    let csv = plane(0, 200);
    let frame = df!("a" => column(&csv, "a"), "b" => column(&csv, "b"), "y" => column(&csv, "y")).unwrap();
    Example { csv, frame, output: "prediction", penalised: "ridge" }
}

fn floats(frame: &DataFrame, name: &str) -> Vec<f64> {
    let wide = frame.column(name).unwrap().cast(&DataType::Float64).unwrap();
    wide.f64().unwrap().iter().map(Option::unwrap).collect()
}

fn as_json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_frame_gives_what_the_command_gives_on_its_file() {
    for Example { csv, frame, output, .. } in [of_classes(), of_numbers()] {
        let sandbox = Sandbox::with(csv);
        let mut expected = sandbox.quick("--target y");
        let outcome = experiment(&frame).run().unwrap();
        let found = as_json(&to_json(&outcome.results));
        expected["data"]["format"] = found["data"]["format"].clone();
        assert_eq!(found, expected);

        let predictor = outcome.model.predictor().backend(BACKEND);
        let (predictions, _) = predictor.predict(&frame).unwrap();
        let written = sandbox.ok("predict run/model.safetensors t.csv");
        assert_near(&floats(&predictions, output), &column(&written, output), 1e-6);

        let (explanations, _) = predictor.explain(&frame, [None, None]).unwrap();
        let written = sandbox.ok("explain run/model.safetensors t.csv");
        for name in ["intercept", "w_a", "w_b"] {
            assert_near(&floats(&explanations, name), &column(&written, name), 1e-6);
        }

        let evaluation = predictor.evaluate(&frame).unwrap();
        assert!(evaluation.is_training_table);
        assert_eq!(as_json(&to_json(&evaluation)), sandbox.json("evaluate run/model.safetensors t.csv"));
    }
}

#[test]
fn nulls_categoricals_booleans_and_integers_read_as_their_text_does() {
    let rows = normals(0, 200, 4);
    let doses: Vec<Option<f64>> = (0..200).map(|row| (row % 17 > 0).then_some(rows[row][0])).collect();
    let ages: Vec<i32> = rows.iter().map(|row| (50.0 + 10.0 * row[1]) as i32).collect();
    let smokers: Vec<bool> = rows.iter().map(|row| row[2] > 0.0).collect();
    let wards: Vec<Option<&str>> = (0..200).map(|row| [Some("west"), Some("east"), None][row % 3]).collect();
    let labels: Vec<Option<&str>> =
        (0..200).map(|row| (row % 50 > 0).then_some(yes_if(rows[row][1] + rows[row][3] > 0.0))).collect();
    let csv = table("dose,age,smoker,ward,y", 200, |row| {
        let dose = cells(doses[row].as_slice());
        format!("{dose},{},{},{},{}", ages[row], smokers[row], wards[row].unwrap_or(""), labels[row].unwrap_or(""))
    });
    let mut frame = df!("dose" => doses, "age" => ages, "smoker" => smokers, "ward" => wards, "y" => labels).unwrap();
    for name in ["ward", "y"] {
        let categorical = frame.column(name).unwrap().cast(&DataType::from_categories(Categories::global())).unwrap();
        frame.with_column(categorical).unwrap();
    }

    let outcome = experiment(&frame).run().unwrap();
    let sandbox = Sandbox::with(csv);
    assert_eq!(outcome.results.rows, 196);
    assert_eq!(as_json(&to_json(&outcome.results))["candidates"], sandbox.quick("--target y")["candidates"]);
    assert_eq!(outcome.model.inputs(), Model::load(sandbox.path("run/model.safetensors")).unwrap().inputs());
    let expected = column(&sandbox.ok("predict run/model.safetensors t.csv"), "p_yes");
    assert_near(&floats(&outcome.model.predict(&frame).unwrap(), "p_yes"), &expected, 1e-5);
}

#[test]
fn an_experiment_outlives_its_frame_and_runs_on_another_thread() {
    let frame = of_classes().frame;
    let expected = experiment(&frame).threads(1).run().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    let sent = experiment(&frame).on_event(move |event| {
        if let Event::Planned { account, .. } = event {
            sender.send(account.rows).unwrap();
        }
    });
    drop(frame);
    let found = std::thread::spawn(move || sent.run()).join().unwrap().unwrap();
    assert_eq!(receiver.iter().collect::<Vec<_>>(), [200]);
    assert_eq!(to_json(&found.results), to_json(&expected.results));
}

#[test]
fn a_cancelled_experiment_resumes_to_the_same_bytes() {
    let frame = of_numbers().frame;
    let sandbox = Sandbox::new();
    experiment(&frame).folder(sandbox.path("whole")).run().unwrap();
    for (folder, is_at_once) in [("at-once", true), ("under-way", false)] {
        let cancellation = Cancellation::default();
        let stopped = experiment(&frame).folder(sandbox.path(folder)).cancelled_by(&cancellation).on_event(|event| {
            if matches!((event, is_at_once), (Event::Training { .. }, true) | (Event::Progress(_), false)) {
                cancellation.cancel();
            }
        });
        assert!(matches!(stopped.run(), Err(Error::Cancelled)), "{folder}");
        assert!(!sandbox.path(&format!("{folder}/results.json")).exists());

        let mut has_resumed = false;
        let again = experiment(&frame).folder(sandbox.path(folder));
        again.on_event(|event| has_resumed |= matches!(event, Event::Training { resumed: true, .. })).run().unwrap();
        assert!(has_resumed, "{folder}");
        for name in ["results.json", "held_out.csv", "model.safetensors", "models/4.safetensors"] {
            assert!(sandbox.bytes(&format!("{folder}/{name}")) == sandbox.bytes(&format!("whole/{name}")), "{name}");
        }
    }
}

#[test]
fn models_go_to_bytes_and_back() {
    for Example { frame, .. } in [of_classes(), of_numbers()] {
        let sandbox = Sandbox::new();
        for model in experiment(&frame).folder(sandbox.path("run")).run().unwrap().models {
            let bytes = model.to_bytes();
            assert!(bytes == sandbox.bytes(&format!("run/models/{}.safetensors", model.provenance().name)));
            let restored = Model::from_bytes(&bytes).unwrap();
            assert!(restored.to_bytes() == bytes);
            assert!(restored.predict(&frame).unwrap().equals_missing(&model.predict(&frame).unwrap()));
            assert!(matches!(Model::from_bytes(&bytes[..bytes.len() - 1]), Err(Error::Stored { .. })));
        }
    }
}

#[test]
fn results_are_read_back_byte_for_byte() {
    for Example { csv, .. } in [of_classes(), of_numbers()] {
        let sandbox = Sandbox::with(csv + "0.1,0.2,\n");
        let command = "--data t.csv --target y --out run --set model.depths=[1,2] --set model.widths=[2,4]";
        for method in ["cross-validation", "holdout", "resubstitution"] {
            sandbox.ok(&format!("{command} --set training.epochs=3 --set evaluation.method={method}"));
            let stored = sandbox.text("run/results.json");
            let loaded = Results::load(sandbox.path("run/results.json")).unwrap();
            assert_eq!(to_json(&loaded), stored);
            assert_eq!(to_json(&Results::from_json(&stored).unwrap()), stored);
            assert_mentions(&loaded.report_html(), &["We analysed 200 rows"]);
        }
    }
    assert!(matches!(Results::from_json("{}"), Err(Error::Stored { .. })));
}

#[test]
fn results_of_format_1_load_and_give_a_report() {
    let path = project().join("tests/fixtures/format-1/run/results.json");
    let stored = as_json(&std::fs::read_to_string(&path).unwrap());
    let results = Results::load(&path).unwrap();
    let upgraded = as_json(&to_json(&results));
    assert_eq!(upgraded["task"], "classification");
    for pointer in ["/rows", "/classes", "/model", "/notes", "/verdict/summary", "/candidates/0/accuracy"] {
        assert_eq!(upgraded.pointer(pointer), stored.pointer(pointer), "{pointer}");
    }
    assert_mentions(&results.report_html(), &["We analysed 24 rows", "trainer 0.1.0", "<svg"]);
}

#[test]
fn predictions_come_with_notes_on_cells_unlike_any_in_training() {
    let Example { mut frame, .. } = of_classes();
    let wards = df!("ward" => ["east", "west"].repeat(100)).unwrap();
    frame.with_column(wards.column("ward").unwrap().clone()).unwrap();
    let model = experiment(&frame).fit(&[]).unwrap();
    assert!(model.predict_with_notes(&frame).unwrap().notes.is_empty());

    let new = df!("a" => [Some(0.5), None], "b" => [0.1, 0.2], "ward" => ["north", "east"]).unwrap();
    let predictions = model.predict_with_notes(&new).unwrap();
    assert!(predictions.frame.equals_missing(&model.predict(&new).unwrap()));
    assert!(predictions.notes.contains(&Note::UnseenLevels { cells: 1, columns: vec!["ward".into()] }));
    assert!(predictions.notes.contains(&Note::UnexpectedlyMissing { cells: 1, columns: vec!["a".into()] }));
}

#[test]
fn cca_on_a_frame_gives_what_the_command_gives() {
    let backend = Backend::new(BACKEND).unwrap();
    let on_frame = |frame: &DataFrame, config: &Config, request: &CcaRequest| {
        as_json(&to_json(&CcaAnalysis::on_frame(frame, config, request, &backend).unwrap()))
    };
    for Example { csv, frame, .. } in [of_classes(), of_numbers()] {
        let expected = Sandbox::with(csv).json("cca t.csv --target y");
        assert_eq!(on_frame(&frame, &Config::for_target("y"), &CcaRequest::default()), expected);
    }
    let Example { csv, frame, .. } = of_numbers();
    let request = CcaRequest { blocks: Some([vec!["a".into(), "b".into()], vec!["y".into()]]), ..Default::default() };
    assert_eq!(on_frame(&frame, &Config::default(), &request), Sandbox::with(csv).json("cca t.csv --x a,b --y y"));
}

#[test]
fn one_fit_predicts_as_the_sweeps_model_of_that_name() {
    for Example { frame, output, penalised, .. } in [of_classes(), of_numbers()] {
        let predicted_by = |model: &Model| floats(&model.predict(&frame).unwrap(), output);
        let swept = experiment(&frame).run().unwrap().models;
        for (hidden, name) in [(vec![4], "4"), (Vec::new(), penalised)] {
            let model = experiment(&frame).fit(&hidden).unwrap();
            assert_eq!(model.provenance().name, name);
            assert!(!model.has_intervals());
            let expected = swept.iter().find(|model| model.provenance().name == name).unwrap();
            if hidden.is_empty() || model.classes().is_empty() {
                assert_near(&predicted_by(&model), &predicted_by(expected), 1e-5);
                continue;
            }
            // A sweep also calibrates a network on held-out rows, which scales and shifts its log-odds.
            let log_odds = |model: &Model| Vec::from_iter(predicted_by(model).iter().map(|p| (p / (1.0 - p)).ln()));
            let standardised = |values: Vec<f64>| {
                let least = values.iter().copied().fold(f64::MAX, f64::min);
                let most = values.iter().copied().fold(f64::MIN, f64::max);
                Vec::from_iter(values.iter().map(|value| (value - least) / (most - least)))
            };
            assert_near(&standardised(log_odds(&model)), &standardised(log_odds(expected)), 1e-3);
        }
    }
}

#[test]
fn errors_name_no_flag_of_the_command() {
    let frame = of_classes().frame;
    let model = experiment(&frame).fit(&[4]).unwrap();
    let occupied = Sandbox::with("something else");
    let backend = Backend::new(BACKEND).unwrap();
    let cca = |blocks: Option<[&str; 2]>| {
        let blocks = blocks.map(|names| names.map(|name| vec![name.into()]));
        CcaAnalysis::on_frame(&frame, &Config::default(), &CcaRequest { blocks, ..Default::default() }, &backend).err()
    };
    let errors = [
        Experiment::new(Config::default()).run().err(),
        Experiment::on_frame(&frame, Config::default()).run().err(),
        Experiment::on_frame(&frame, Config::for_target("absent")).run().err(),
        experiment(&frame).folder(occupied.path("")).run().err(),
        experiment(&frame).fit(&[0]).err(),
        model.predict(&frame.drop("a").unwrap()).err(),
        model.predictor().carry(["absent"]).predict(&frame).err(),
        model.predictor().explain(&frame, [Some("absent"), None]).err(),
        model.predictor().explain(&frame, [Some("yes"), Some("yes")]).err(),
        model.predictor().evaluate(&frame.drop("y").unwrap()).err(),
        cca(None),
        cca(Some(["a", "absent"])),
        cca(Some(["a", "a"])),
    ];
    for (case, error) in errors.into_iter().enumerate() {
        let message = error.unwrap_or_else(|| panic!("case {case} gave no error")).to_string();
        assert!(!message.contains("--"), "{message}");
    }
}
