//! A grid of comparisons. Each point is saved as it ends, so an interrupted sweep carries on where it stopped.

use std::{
    fmt, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use serde_json::json;

use super::{
    Compare, Estimate, Monitor, RunError, Scenario,
    footprint::Machine,
    results::{Axis, Comparison, Grid, Point, SCHEMA, Shard},
};
use crate::{
    formats::{diagnostic::InputError, file},
    model::{profile::Profile, units::GIB},
    platform::live,
};

pub(crate) const MAX_POINTS: usize = 10_000;
const MAX_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// A sweep, to be run.
#[must_use]
pub struct Sweep<'a> {
    scenario: &'a Scenario,
    axes: Vec<Axis>,
    directory: PathBuf,
    shard: Shard,
    runs: Option<NonZeroUsize>,
    threads: usize,
    monitor: Monitor,
}

/// A sweep was refused, or failed while it ran. The points that it had finished are saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// A point's values make a faulty scenario. Nothing was started.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The grid is too large, or the directory holds another sweep. Nothing was started.
    #[error("{0}")]
    Refused(String),
    /// A point could not be run.
    #[error(transparent)]
    Run(#[from] RunError),
    /// A point could not be saved.
    #[error("cannot write in {}: {cause}", path.display())]
    #[non_exhaustive]
    Unwritable {
        /// The directory.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
}

/// This shard's points, checked.
struct Work {
    /// With no points.
    blank: Grid,
    done: Vec<Grid>,
    to_do: Vec<usize>,
    /// How many modelled runs fit in memory at once.
    room: usize,
}

impl<'a> Sweep<'a> {
    /// Compares the layouts of `scenario` at every combination of the axes' values, saving each in `directory`.
    pub fn new(scenario: &'a Scenario, axes: Vec<Axis>, directory: impl Into<PathBuf>) -> Self {
        let directory = directory.into();
        Self {
            scenario,
            axes,
            directory,
            shard: Shard::default(),
            runs: None,
            threads: live::cores(),
            monitor: Monitor::default(),
        }
    }

    /// Runs only this shard of the points. Shards may share the directory.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.shard = shard;
        self
    }

    /// As for [`Compare::runs`].
    pub fn runs(mut self, runs: NonZeroUsize) -> Self {
        self.runs = Some(runs);
        self
    }

    /// As for [`Compare::threads`].
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads.get();
        self
    }

    /// Tells `observer` now and then how much is done, from 0 to 1.
    pub fn on_progress(mut self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.monitor = self.monitor.on_progress(observer);
        self
    }

    /// As for [`Compare::monitor`].
    pub fn monitor(mut self, monitor: Monitor) -> Self {
        self.monitor = monitor;
        self
    }

    /// Models the points that are not saved yet, on all cores.
    ///
    /// # Errors
    /// If any point is faulty or too large, which is found before any runs; or if one fails.
    pub fn model(&self, profile: &Profile) -> Result<Grid, SweepError> {
        let Work {
            mut blank,
            done,
            to_do,
            room,
        } = self.prepare(Some(profile))?;
        let threads = self.threads.min(room);
        let finished = AtomicUsize::new(0);
        let each = NonZeroUsize::new(threads / to_do.len().max(1)).unwrap_or(NonZeroUsize::MIN);
        let parts = live::fold_on_threads(threads, to_do.iter(), Vec::new, |parts, &index| {
            let scenario = self.scenario_at(&blank, index)?;
            parts.push(self.save(
                &blank,
                index,
                self.compare(&scenario).threads(each).model(profile)?,
            )?);
            self.monitor
                .progress((finished.fetch_add(1, Relaxed) + 1) as f64 / to_do.len() as f64);
            Ok::<_, SweepError>(())
        })?;
        blank.absorb(parts.into_iter().flatten().chain(done));
        Ok(blank)
    }

    /// Measures the points that are not saved yet, one at a time, with logs in a temporary directory under `parent`.
    ///
    /// # Errors
    /// As for [`model`](Self::model).
    pub async fn measure(&self, parent: impl AsRef<Path>) -> Result<Grid, SweepError> {
        let Work {
            mut blank,
            mut done,
            to_do,
            ..
        } = self.prepare(None)?;
        for (finished, &index) in (1..).zip(&to_do) {
            let comparison = self
                .compare(&self.scenario_at(&blank, index)?)
                .measure(&parent)
                .await?;
            done.push(self.save(&blank, index, comparison)?);
            self.monitor
                .progress(f64::from(finished) / to_do.len() as f64);
        }
        blank.absorb(done);
        Ok(blank)
    }

    fn compare<'s>(&self, scenario: &'s Scenario) -> Compare<'s> {
        self.runs
            .into_iter()
            .fold(Compare::new(scenario), Compare::runs)
    }

    fn scenario_at(&self, grid: &Grid, index: usize) -> Result<Scenario, InputError> {
        let overrides = grid
            .vary
            .iter()
            .zip(grid.values_at(index))
            .map(|(axis, value)| format!("{}={value}", axis.key));
        self.scenario.overridden(&overrides.collect::<Vec<_>>())
    }

    fn prepare(&self, profile: Option<&Profile>) -> Result<Work, SweepError> {
        let hardware = profile.map(Profile::as_given);
        // A saved point is reused only if nothing that shaped it has changed.
        let fingerprint = super::fingerprint(json!([
            self.scenario.as_given(),
            self.axes,
            hardware,
            self.runs
        ]));
        let scenario = self.scenario.name().to_owned();
        let shards = Some(self.shard.count).filter(|&count| count > 1);
        let blank = Grid {
            schema: SCHEMA,
            scenario,
            fingerprint,
            vary: self.axes.clone(),
            points: Vec::new(),
            shards,
        };
        if let Some(twice) = (1..self.axes.len()).find(|&place| {
            self.axes[..place]
                .iter()
                .any(|axis| axis.key == self.axes[place].key)
        }) {
            return Err(SweepError::Refused(format!(
                "{} is varied twice; give all its values together",
                self.axes[twice].key
            )));
        }
        if blank.size() > MAX_POINTS {
            let sides: Vec<_> = self
                .axes
                .iter()
                .map(|axis| axis.values.len().to_string())
                .collect();
            return Err(SweepError::Refused(format!(
                "the grid has {} points ({}), and a sweep takes at most {MAX_POINTS}",
                blank.size(),
                sides.join(" x ")
            )));
        }
        let mut work = Work {
            blank,
            done: Vec::new(),
            to_do: Vec::new(),
            room: usize::MAX,
        };
        let machine = Machine::for_models();
        let mut seconds = 0.0;
        let mut largest = 0;
        for index in self.shard.items(work.blank.size()) {
            let scenario = self.scenario_at(&work.blank, index)?;
            if let Some(saved) = self.load(&work.blank, index)? {
                work.done.push(saved);
                continue;
            }
            let estimate = self
                .compare(&scenario)
                .threads(NonZeroUsize::MIN)
                .estimate(profile)?;
            seconds += estimate.time.as_secs_f64()
                / if profile.is_some() {
                    self.threads as f64
                } else {
                    1.0
                };
            work.room = work
                .room
                .min((machine.memory / estimate.bytes.max(1)).max(1) as usize);
            largest = estimate.bytes.max(largest);
            work.to_do.push(index);
        }
        if seconds > MAX_TIME.as_secs_f64() {
            let points = work.to_do.len();
            let days = seconds / 86_400.0;
            return Err(SweepError::Refused(format!(
                "these {points} points would take about {days:.0} days, and the limit is 7; use fewer or shorter ones, or more shards"
            )));
        }
        let at_once = if profile.is_some() {
            self.threads.min(work.room)
        } else {
            1
        };
        self.monitor.estimate(Estimate {
            time: Duration::from_secs_f64(seconds),
            bytes: largest * at_once as u64,
        });
        std::fs::create_dir_all(&self.directory).map_err(|cause| RunError::Directory {
            path: self.directory.clone(),
            cause,
        })?;
        Ok(work)
    }

    fn path_of(&self, index: usize) -> PathBuf {
        self.directory.join(format!("point-{index:04}.json"))
    }

    fn load(&self, blank: &Grid, index: usize) -> Result<Option<Grid>, SweepError> {
        let path = self.path_of(index);
        if !path.exists() {
            return Ok(None);
        }
        let saved = serde_json::from_slice::<Grid>(&file::read(&path, GIB)?).ok();
        let refusal = || {
            format!(
                "{} is from another sweep, or is damaged; remove it, or use another directory",
                path.display()
            )
        };
        saved
            .filter(|saved| saved.fingerprint == blank.fingerprint)
            .map(Some)
            .ok_or_else(|| SweepError::Refused(refusal()))
    }

    /// A file appears whole or not at all.
    fn save(&self, blank: &Grid, index: usize, comparison: Comparison) -> Result<Grid, SweepError> {
        let part = Grid {
            points: vec![Point {
                index,
                values: blank.values_at(index),
                comparison,
            }],
            ..blank.clone()
        };
        file::replace(&self.path_of(index), |out| {
            serde_json::to_writer(&mut *out, &part)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
        })
        .map_err(|cause| SweepError::Unwritable {
            path: self.directory.clone(),
            cause,
        })?;
        Ok(part)
    }
}

impl SweepError {
    /// Whether it was refused before any work, so that the remedy is to ask for something else.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Input(_) | Self::Refused(_) => true,
            Self::Run(error) => error.is_refusal(),
            Self::Unwritable { .. } => false,
        }
    }
}

impl fmt::Debug for Sweep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sweep")
            .field("scenario", &self.scenario.name())
            .field("axes", &self.axes)
            .finish_non_exhaustive()
    }
}
