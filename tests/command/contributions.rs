//! `explain --contributions`, and the level effects of plain `explain`.

use trainer::Model;
use trainer::polars::df;

use crate::sandbox::*;

/// A CSV that has no quotes.
struct Output(String);

impl Output {
    fn names(&self) -> Vec<&str> {
        self.0.lines().next().unwrap().split(',').collect()
    }

    fn cells(&self, name: &str) -> Vec<&str> {
        let column = self.names().iter().position(|&found| found == name).unwrap();
        self.0.lines().skip(1).map(|line| line.split(',').nth(column).unwrap()).collect()
    }

    fn numbers(&self, name: &str) -> Vec<f64> {
        self.cells(name).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    /// `base` plus all contributions, for each row.
    fn totals(&self) -> Vec<f64> {
        let mut totals = self.numbers("base");
        for name in self.names().into_iter().filter(|name| name.starts_with("c_")) {
            totals.iter_mut().zip(self.numbers(name)).for_each(|(total, part)| *total += part);
        }
        totals
    }
}

/// A curved number with gaps and a wild cell, a small category, and one with level effects.
fn mixed_table(target: impl Fn(f64) -> String) -> String {
    let mut random = Random::new(0);
    let effects: Vec<f64> = (0..100).map(|_| random.normal()).collect();
    table("dose,ward,code,y", 600, |row| {
        let dose = random.normal();
        let code = (random.normal().abs() * 1e4) as usize % effects.len();
        let y = target(dose * dose + effects[code] * (1.0 + dose) + (row % 3) as f64 + random.normal());
        let dose = match row {
            1 => "4096".into(),
            _ if row % 17 == 0 => String::new(),
            _ => format!("{dose:.3}"),
        };
        format!("{dose},{},c{code},{y}", ["a", "b", "c"][row % 3])
    })
}

fn each_model(sandbox: &Sandbox, check: impl Fn(&str)) {
    let results = sandbox.quick("--target y --set model.hidden=[[8,6]] --set model.curves=true");
    let candidates = results["candidates"].as_array().unwrap();
    assert!(candidates.len() >= 4);
    candidates.iter().for_each(|one| check(&format!("run/models/{}.safetensors", one["name"].as_str().unwrap())));
}

#[test]
fn contributions_add_up_to_the_predicted_number_for_every_kind_of_model() {
    let sandbox = Sandbox::with(mixed_table(|y| format!("{:.3}", 100.0 + y)));
    each_model(&sandbox, |model| {
        let output = Output(sandbox.ok(&format!("explain {model} t.csv --contributions")));
        assert!(output.0.starts_with("prediction,base,c_dose,c_ward,c_code,reason_1,reason_2,reason_3\n"));
        assert_near(&output.totals(), &output.numbers("prediction"), 1e-7);
        let predicted = Output(sandbox.ok(&format!("predict {model} t.csv")));
        assert_near(&output.totals(), &predicted.numbers("prediction"), 1e-3);
    });
}

#[test]
fn contributions_add_up_to_the_log_odds_of_any_two_classes() {
    let sandbox = Sandbox::with(mixed_table(|y| ["low", "mid", "high"][y.clamp(0.0, 2.0) as usize].into()));
    each_model(&sandbox, |model| {
        let predicted = Output(sandbox.ok(&format!("predict {model} t.csv")));
        for choice in ["", "--class mid --against high"] {
            let output = Output(sandbox.ok(&format!("explain {model} t.csv --contributions {choice}")));
            assert!(output.0.starts_with("prediction,class,against,log_odds,base,c_dose,"));
            assert_near(&output.totals(), &output.numbers("log_odds"), 1e-7);
            assert_eq!(
                output.cells(if choice.is_empty() { "class" } else { "prediction" }),
                predicted.cells("prediction")
            );
            if !choice.is_empty() {
                let pairs = predicted.numbers("p_mid").into_iter().zip(predicted.numbers("p_high"));
                // The wild row's probabilities may round to 0.
                let expected: Vec<f64> = pairs.map(|(mid, high)| (mid / high).ln()).skip(2).collect();
                assert_near(&output.totals()[2..], &expected, 1e-3);
                assert_mentions(&output.cells("reason_1")[0], &["the log-odds of mid against high by"]);
            }
        }
    });
}

#[test]
fn a_linear_truth_is_given_back_in_numbers_and_words() {
    let mut random = Random::new(1);
    // The median age is 45, and three rows in four smoke, in either spelling.
    let rows = table("age,smokes,town,cost", 440, |row| {
        let age = 40 + row * 7 % 11;
        let smokes = usize::from(row % 4 > 0);
        let is_north = usize::from(row % 5 > 0);
        let cost = (2 * age + 8 * smokes + 5 * is_north) as f64 + 0.01 * random.normal();
        format!("{age},{smokes},{},{cost}", ["south", "north"][is_north])
    });
    let sandbox = Sandbox::with(rows);
    sandbox.quick("--target cost --set evaluation.dependence=none");
    let model = Model::load(sandbox.path("run/models/cca.safetensors")).unwrap();
    let new = df!("age" => [Some(50), Some(45), None], "smokes" => [1, 0, 1], "town" => ["south", "north", "north"]);
    let (frame, _) = model.predictor().contributions(&new.unwrap(), [None, None]).unwrap();
    let column = |name: &str| frame.column(name).unwrap();
    let numbers = |name: &str| column(name).f64().unwrap().into_no_null_iter().collect::<Vec<_>>();
    assert_near(&numbers("base"), &[2.0 * 45.0 + 8.0 * 0.75 + 5.0 * 0.8; 3], 0.02);
    assert_near(&numbers("c_age"), &[10.0, 0.0, 0.0], 0.02);
    assert_near(&numbers("c_smokes"), &[2.0, -6.0, 2.0], 0.02);
    assert_near(&numbers("c_town"), &[-4.0, 1.0, 1.0], 0.02);
    let reason = |rank: usize, row: usize| column(&format!("reason_{rank}")).str().unwrap().get(row).unwrap();
    assert_mentions(&reason(1, 0), &["age = 50 (typically 45) raises cost by 10"]);
    assert_eq!(reason(2, 0), "town = south lowers cost by 4.0");
    assert_eq!(reason(1, 1), "smokes = 0 lowers cost by 6.0");
    assert_eq!(reason(3, 1), "");
}

#[test]
fn a_local_model_can_be_rebuilt_with_its_level_effect() {
    let sandbox = Sandbox::with(mixed_table(|y| format!("{y:.3}")));
    sandbox.quick("--target y");
    sandbox.write("new.csv", "dose,ward,code\n0.5,b,c7\n");
    let output = Output(sandbox.ok("explain run/models/4.safetensors new.csv"));
    let cell = |name: &str| output.numbers(name)[0];
    let level = if output.names().contains(&"w_code=c7") { "w_code=c7" } else { "w_code=(other)" };
    let effect = cell("w_code=(effect)") * cell("value_code=(effect)");
    assert_ne!(cell("value_code=(effect)"), 0.0);
    let rebuilt = cell("intercept") + 0.5 * cell("w_dose") + cell("w_ward=b") + cell(level) + effect;
    assert_near(&[rebuilt], &[cell("prediction")], 1e-9);
}
