//! Results to standard output, and progress to standard error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use plexq::report::{self, Format, Report};

use super::exit::Failure;

const PROGRESS_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub struct Output {
    /// How to write the result: text, json or csv
    #[arg(long, default_value_t)]
    format: Format,
}

impl Output {
    pub fn print(&self, result: &impl Report) -> Result<(), Failure> {
        written(report::render(result, self.format, io::stdout().lock()))
    }
}

pub fn print(text: impl Display) -> Result<(), Failure> {
    written(write!(io::stdout().lock(), "{text}"))
}

fn written(outcome: io::Result<()>) -> Result<(), Failure> {
    match outcome {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::while_running(format_args!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

/// A line on standard error. If that is gone, nothing more can be said.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Shows a share from 0 to 1, on a terminal only, and clears itself when dropped.
pub fn progress_bar(activity: &'static str) -> impl Fn(f64) + Send + Sync + 'static {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}").expect("the template is valid");
    let bar =
        ProgressBar::new(PROGRESS_STEPS).with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(250));
    move |done| bar.set_position((done * PROGRESS_STEPS as f64) as u64)
}
