//! From a Polars frame to a verdict, a checkpoint and predictions: `cargo run --release --example from_a_frame`.

use trainer::polars::df;
use trainer::{Config, Event, Experiment, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A machine jams when it runs either too cold or too hot for its load.
    let wave = |speed: f64| (0..600).map(move |row| (speed * f64::from(row)).sin());
    let heat: Vec<f64> = wave(1.0).map(|value| 60.0 + 30.0 * value).collect();
    let load: Vec<f64> = wave(2.3).map(|value| 5.0 + 4.0 * value).collect();
    let jams: Vec<bool> = heat.iter().zip(&load).map(|(heat, load)| (heat - 50.0 - 2.0 * load).abs() > 18.0).collect();
    let frame = df!("heat" => heat, "load" => load, "jams" => jams)?;

    let mut config = Config::for_target("jams");
    config.model.widths = Some(vec![4, 16]);
    let show_progress = |event: Event| {
        if let Event::Progress(share) = event {
            eprint!("\r{:3.0}%", 100.0 * share);
        }
    };
    let outcome = Experiment::on_frame(&frame, config).on_event(show_progress).run()?;
    println!("\r{}", outcome.results.verdict.ok_or("no verdict")?.summary);

    let folder = tempfile::tempdir()?;
    outcome.model.save(folder.path().join("jams.safetensors"))?;
    let model = Model::load(folder.path().join("jams.safetensors"))?;
    let predictions = model.predict(&df!("heat" => [35.0, 60.0, 88.0], "load" => [5.0, 5.0, 5.0])?)?;
    println!("{:?}", predictions.column("prediction")?.str()?.iter().flatten().collect::<Vec<_>>());
    Ok(())
}
