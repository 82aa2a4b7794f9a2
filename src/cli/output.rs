//! Results to standard output, and progress to standard error.

use std::{
    fmt::Display,
    io::IsTerminal,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use plexq::experiment::{Estimate, Monitor};
use plexq::report::{self, Document, Format, Report};

use super::exit::Failure;

const LONG_RUN: Duration = Duration::from_secs(10);
const PROGRESS_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub struct Output {
    /// How to write the result: text, json or csv
    #[arg(long, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Outputs {
    #[command(flatten)]
    output: Output,

    /// Also write a report with charts, as one HTML file
    #[arg(long, value_name = "FILE.html", value_parser = report_path)]
    report: Option<PathBuf>,

    /// Show only these applications, flows, queues or structures, in detail; a trailing * matches many
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,
}

/// Checked before a long run, and never the name of an input.
fn report_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if !path.extension().is_some_and(|ending| {
        ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm")
    }) {
        return Err("a report's name ends in .html");
    }
    let is_placed = path
        .parent()
        .is_some_and(|parent| Path::new(".").join(parent).is_dir());
    is_placed
        .then_some(path)
        .ok_or("there is no such directory")
}

impl Outputs {
    /// A mistyped name must not cost a long run its result, so the whole is then written before the error.
    pub fn write(&self, result: &(impl Document + Clone)) -> Result<(), Failure> {
        if self.only.is_empty() {
            return self.write_whole(result);
        }
        match report::only(result, &self.only) {
            Ok(chosen) => self.write_whole(&chosen),
            Err(error) => {
                self.write_whole(result)?;
                Err(Failure::input(format_args!("--only: {error}")))
            }
        }
    }

    fn write_whole(&self, result: &impl Document) -> Result<(), Failure> {
        self.output.print(result)?;
        let Some(path) = &self.report else {
            return Ok(());
        };
        let mut page = Vec::new();
        report::render_html(result, &mut page)
            .and_then(|()| std::fs::write(path, page))
            .map_err(unwritable(path))
    }

    pub fn is_text(&self) -> bool {
        self.output.format == Format::Text
    }
}

/// Writes files, each with its name, to a directory that it makes if need be.
#[expect(clippy::disallowed_methods, reason = "a proposal is real files")]
pub fn save_all(directory: &Path, files: Vec<(String, String)>) -> Result<(), Failure> {
    std::fs::create_dir_all(directory).map_err(unwritable(directory))?;
    for (name, text) in files {
        let path = directory.join(name);
        std::fs::write(&path, text).map_err(unwritable(&path))?;
    }
    Ok(())
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::while_running(format_args!("cannot write {}: {error}", path.display()))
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
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::while_running(
            format_args!("cannot write the result: {error}"),
        )),
        _ => Ok(()),
    }
}

/// A line on standard error. If that is gone, nothing more can be said.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Says what a long piece of work will take, and shows how far it has come: as a bar on a terminal, and otherwise
/// in a line for each tenth.
pub fn monitor(activity: &'static str) -> Monitor {
    // The tenths that have been reported, while the work is long enough for that.
    let reported = Arc::new(AtomicU8::new(u8::MAX));
    let for_estimate = Arc::clone(&reported);
    let estimate = move |estimate: Estimate| {
        let is_long = estimate.time >= LONG_RUN;
        for_estimate.store(
            if is_long && !io::stderr().is_terminal() {
                0
            } else {
                u8::MAX
            },
            Relaxed,
        );
        if is_long {
            let time = humantime::format_duration(Duration::from_secs(estimate.time.as_secs()));
            remark(&format!(
                "This will take about {time} and {} of memory.",
                ByteSize(estimate.bytes)
            ));
        }
    };
    Monitor::default()
        .on_estimate(estimate)
        .on_progress(progress_beyond(activity, reported))
}

/// Shows a share from 0 to 1: as a bar on a terminal, and otherwise in a line for each tenth.
#[cfg(feature = "server")]
pub fn progress_in_tenths(activity: &'static str) -> impl Fn(f64) + Send + Sync + 'static {
    let first = if io::stderr().is_terminal() {
        u8::MAX
    } else {
        0
    };
    progress_beyond(activity, Arc::new(AtomicU8::new(first)))
}

/// The bar, and a line for each tenth beyond those that have been reported.
fn progress_beyond(
    activity: &'static str,
    reported: Arc<AtomicU8>,
) -> impl Fn(f64) + Send + Sync + 'static {
    let bar = progress_bar(activity);
    move |done: f64| {
        bar(done);
        let tenths = (done * 10.0) as u8;
        if reported.fetch_max(tenths, Relaxed) < tenths {
            remark(&format!("{activity}: {}%", tenths * 10));
        }
    }
}

/// Shows a share from 0 to 1, on a terminal only, and clears itself when dropped.
pub fn progress_bar(activity: &'static str) -> impl Fn(f64) + Send + Sync + 'static {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::new(PROGRESS_STEPS)
        .with_style(style)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    move |done| bar.set_position((done * PROGRESS_STEPS as f64) as u64)
}

/// Someone else's text, with nothing in it that a terminal would obey.
#[cfg(feature = "server")]
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
