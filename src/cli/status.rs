//! Showing what an experiment is busy with: a bar on a terminal, and an occasional line elsewhere.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use trainer::Activity;

use super::console::Console;

const BAR_STEPS: u64 = 10_000;
const TICK: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(30);

pub struct Status {
    console: Console,
    /// It draws itself only on a terminal.
    bar: ProgressBar,
    /// Without its share.
    shown: String,
    started: Instant,
    last_line: Instant,
}

impl Status {
    pub fn new(console: Console) -> Self {
        let now = Instant::now();
        Self { console, bar: ProgressBar::hidden(), shown: String::new(), started: now, last_line: now }
    }

    pub fn show(&mut self, activity: Activity) {
        let name = activity.to_string();
        if name != self.shown && !self.console.quiet {
            self.clear();
            self.bar = new_bar(activity);
            self.shown = name;
        }
        self.bar.set_position((activity.share.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_EVERY {
            let share = activity.share.map(|share| format!(": {:.0}%", 100.0 * share)).unwrap_or_default();
            self.console.note(format_args!("[{} s] {activity}{share}", self.started.elapsed().as_secs()));
            self.last_line = Instant::now();
        }
    }

    /// Makes way for other output, until the next activity.
    pub fn clear(&mut self) {
        self.bar.finish_and_clear();
        self.shown.clear();
    }
}

fn new_bar(activity: Activity) -> ProgressBar {
    let template = match activity.share {
        Some(_) => "{msg} {wide_bar} {percent:>3}%, {eta} left of this",
        None => "{msg} {spinner} {elapsed}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::new(BAR_STEPS).with_style(style).with_message(activity.to_string());
    bar.enable_steady_tick(TICK);
    bar
}
