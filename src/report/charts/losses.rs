//! Each candidate's loss on held-out rows, beside that on the rows that trained it.

use super::Figure;
use crate::config::{Metric, Task};
use crate::report::canvas::{Axis, GREY, Layout, Mark, Ticks};
use crate::report::prose;
use crate::results::{CandidateResult, Results};

const MOST_CANDIDATES: usize = 40;
/// In pixels.
const ROW_HEIGHT: u32 = 22;
const FEWEST_ROWS: usize = 4;
const MARK_SIZE: i32 = 50;

struct Losses<'a> {
    name: &'a str,
    held_out: f64,
    training: f64,
}

impl<'a> Losses<'a> {
    fn new(one: &'a CandidateResult, metric: Metric) -> Option<Self> {
        let held_out = one.scores?.get(metric)?;
        let training = one.training_loss?;
        (held_out.is_finite() && training.is_finite()).then_some(Self { name: &one.name, held_out, training })
    }
}

pub(in crate::report) fn losses(results: &Results) -> Option<Figure> {
    let metric = if results.task == Task::Classification { Metric::LogLoss } else { Metric::Rmse };
    let rows: Vec<Losses> =
        results.candidates.iter().filter_map(|one| Losses::new(one, metric)).take(MOST_CANDIDATES).collect();
    if rows.is_empty() || !results.scheme.holds_out() {
        return None;
    }
    let x = Axis::around(&metric.to_string(), rows.iter().flat_map(|row| [row.held_out, row.training]), Ticks::Numbers);
    let y = Axis::names("", rows.iter().map(|row| prose::label(row.name)));
    let layout = Layout::new(ROW_HEIGHT * rows.len().max(FEWEST_ROWS) as u32, x, y);
    let svg = layout.with_series(["held-out rows", "training rows"]).draw(|canvas| {
        for (index, row) in rows.iter().enumerate() {
            let y = (rows.len() - index) as f64 - 0.5;
            canvas.line([[row.training, y], [row.held_out, y]], GREY, 1);
            canvas.marks(Mark::nth(1), [[row.training, y]], MARK_SIZE, 1.0);
            canvas.marks(Mark::nth(0), [[row.held_out, y]], MARK_SIZE, 1.0);
        }
    });
    let caption = format!(
        "Each model's {metric} on held-out rows and on the rows that trained it; lower is better. A wide gap shows that it fits detail that does not carry over."
    );
    Some(Figure::new("losses", caption, svg))
}
