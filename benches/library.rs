//! Times the Rust API on frames, small and large: `cargo bench --bench library`.

use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use trainer::polars::prelude::*;
use trainer::{Config, Experiment};

/// 50 uniform columns, and a label that needs a network.
fn frame(rows: usize) -> PolarsResult<DataFrame> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let values: Vec<Vec<f32>> = (0..50).map(|_| (0..rows).map(|_| random.random_range(-1.0..1.0)).collect()).collect();
    let labels: Vec<bool> = values[0].iter().zip(&values[1]).map(|(a, b)| a * b > 0.0).collect();
    let columns = values.iter().enumerate().map(|(index, column)| Column::new(format!("x{index}").into(), column));
    DataFrame::new_infer_height(columns.chain([Column::new("y".into(), labels)]).collect())
}

/// Prints the median of five turns.
fn time<T>(name: &str, work: impl Fn() -> trainer::Result<T>) -> trainer::Result<T> {
    let mut seconds = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("{name:<40}{:>10.2} ms", 1e3 * seconds[2]);
    work()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let large = frame(1_000_000)?;
    let mut config = Config::for_target("y");
    config.model.hidden = Some(vec![vec![64, 64]]);
    config.evaluation.repeats = Some(1);
    let small = large.head(Some(1000));
    let model =
        time("cross-validate 64-64 on 1,000 rows", || Experiment::on_frame(&small, config.clone()).run())?.model;
    for rows in [1, 1000, 1_000_000] {
        let frame = large.head(Some(rows));
        time(&format!("predict {rows}"), || model.predict(&frame))?;
        time(&format!("explain {rows}"), || model.predictor().explain(&frame, [None, None]))?;
        time(&format!("evaluate {rows}"), || model.predictor().evaluate(&frame))?;
    }
    Ok(())
}
