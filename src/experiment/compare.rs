//! Running every layout of a scenario under the same load and failures.

use std::{
    collections::BTreeSet,
    fmt,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tracing::Instrument;

use super::{
    Estimate, Monitor, Scenario,
    error::RunError,
    footprint::{Footprint, Machine},
    modelling::{self, Prepared},
    results::{Clock, Comparison, LayoutResult},
    run::{self, Outcome, Resolution, Venue},
};

use crate::{
    model::profile::Profile,
    platform::live,
    scenario::plan::{Detail, Plan},
};

const MEASURED_RUNS: usize = 3;
const PROGRESS_STEPS: f64 = 1e6;

/// A comparison of a scenario's layouts, to be run.
#[derive(Clone)]
#[must_use]
pub struct Compare<'a> {
    scenario: &'a Scenario,
    runs: Option<NonZeroUsize>,
    threads: usize,
    monitor: Monitor,
}

/// One run of one layout.
#[derive(Clone, Copy)]
struct Trial<'a> {
    layout: usize,
    plan: &'a Plan,
    seed: u64,
}

impl<'a> Compare<'a> {
    /// Compares the layouts of `scenario`.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            runs: None,
            threads: live::cores(),
            monitor: Monitor::default(),
        }
    }

    /// Sets how often each layout runs: by default three times if measured, and once if modelled. Each round has the
    /// next seed, and within a round every layout has the same one.
    pub fn runs(mut self, runs: NonZeroUsize) -> Self {
        self.runs = Some(runs);
        self
    }

    /// Sets how many modelled runs go at once: by default one for each core. The result does not depend on it.
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads.get();
        self
    }

    /// Tells `observer` now and then how much is done, from 0 to 1.
    pub fn on_progress(mut self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.monitor = self.monitor.on_progress(observer);
        self
    }

    /// Tells `monitor` what the runs will take, and how far they have come.
    pub fn monitor(mut self, monitor: Monitor) -> Self {
        self.monitor = monitor;
        self
    }

    /// Measures this machine, with real logs in a temporary directory under `parent`. The layouts take turns, so that
    /// a drift in the machine falls on all alike. The files are removed afterwards, also if this future is dropped.
    ///
    /// # Errors
    /// If a layout would not fit in memory or on the disk, or a run fails.
    pub async fn measure(&self, parent: impl AsRef<Path>) -> Result<Comparison, RunError> {
        let parent = parent.as_ref();
        let unusable = |cause| RunError::Directory {
            path: PathBuf::from(parent),
            cause,
        };
        std::fs::create_dir_all(parent).map_err(unusable)?;
        let machine = Machine::with_directory(parent).map_err(unusable)?;
        let (plans, estimate) = self.prepare_to_measure(machine)?;
        self.monitor.estimate(estimate);

        let trials = self.trials(MEASURED_RUNS);
        let mut comparison = self.blank_comparison();
        if machine.disk.is_none() {
            let path = parent.display();
            comparison.notes.push(format!(
                "{path} is memory-backed, so a sync there means nothing: use --dir on a real disk."
            ));
        }
        let mut outcomes = Vec::new();
        for (done, trial) in trials.iter().enumerate() {
            let directory = tempfile::Builder::new()
                .prefix("plexq-")
                .tempdir_in(parent)
                .map_err(unusable)?;
            let monitor = self.monitor.clone();
            let count = trials.len() as f64;
            let progress = Arc::new(move |part| monitor.progress((done as f64 + part) / count));
            let venue = Venue::Directory(directory.path());
            let running = run::run(
                plans[trial.layout].clone(),
                trial.seed,
                venue,
                Resolution::Full,
                progress,
            );
            outcomes.push(running.instrument(trial.span()).await?);
        }
        comparison.enter(&trials, outcomes);
        Ok(comparison)
    }

    /// Models the hardware of `profile`, in virtual time. One seed gives one result, byte for byte.
    ///
    /// # Errors
    /// If a layout would not fit in memory, or a run fails.
    pub fn model(&self, profile: &Profile) -> Result<Comparison, RunError> {
        let (prepared, threads, estimate) = self.prepare_to_model(profile)?;
        self.monitor.estimate(estimate);
        let trials = self.trials(1);
        let steps_done = Arc::new(AtomicU64::new(0));
        let outcomes = live::map_on_threads(threads, trials.clone(), |trial| {
            let monitor = self.monitor.clone();
            let steps_done = Arc::clone(&steps_done);
            let own = AtomicU64::new(0);
            let all_steps = PROGRESS_STEPS * trials.len() as f64;
            let progress = Arc::new(move |part: f64| {
                let steps = (part * PROGRESS_STEPS) as u64;
                let more = steps.saturating_sub(own.swap(steps, Relaxed));
                monitor.progress((steps_done.fetch_add(more, Relaxed) + more) as f64 / all_steps);
            });
            trial
                .span()
                .in_scope(|| prepared[trial.layout].run(trial.seed, progress))
        });

        let mut comparison = Comparison {
            clock: Clock::Modelled,
            profile: Some(profile.name().to_owned()),
            ..self.blank_comparison()
        };
        let outcomes = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
        let work: BTreeSet<_> = outcomes
            .iter()
            .flat_map(|outcome| outcome.work.iter().copied())
            .collect();
        comparison.enter(&trials, outcomes);
        for assumption in prepared
            .iter()
            .flat_map(|one| one.profile().assumptions(|one| work.contains(&one)))
        {
            if !comparison.assumptions.contains(&assumption) {
                comparison.assumptions.push(assumption);
            }
        }
        Ok(comparison)
    }

    /// What the runs would take: modelled with a profile, or else measured with logs in memory or on a large disk.
    pub(super) fn estimate(&self, profile: Option<&Profile>) -> Result<Estimate, RunError> {
        match profile {
            Some(profile) => self
                .prepare_to_model(profile)
                .map(|(.., estimate)| estimate),
            None => self
                .prepare_to_measure(Machine {
                    disk: Some(u64::MAX),
                    ..Machine::without_disk()
                })
                .map(|(_, estimate)| estimate),
        }
    }

    /// Also says how many can run at once.
    fn prepare_to_model(
        &self,
        profile: &Profile,
    ) -> Result<(Vec<Prepared>, usize, Estimate), RunError> {
        let plans = self.scenario.plans();
        let prepared = live::map_on_threads(self.threads, plans.iter().collect(), |plan| {
            Prepared::new(plan, profile)
        });
        let prepared = prepared.into_iter().collect::<Result<Vec<_>, _>>()?;
        let machine = Machine::for_models();
        let mut largest = 1;
        for (plan, one) in plans.iter().zip(&prepared) {
            one.footprint().check(&plan.name, machine)?;
            largest = largest.max(one.footprint().memory_on(machine));
        }
        let trials = self.trials(1);
        let threads = self
            .threads
            .min(trials.len())
            .min((machine.memory / largest) as usize)
            .max(1);
        let times = || {
            trials
                .iter()
                .map(|trial| prepared[trial.layout].footprint().time())
        };
        let time = times()
            .max()
            .unwrap_or_default()
            .max(times().sum::<Duration>() / threads as u32);
        Ok((
            prepared,
            threads,
            Estimate {
                time,
                bytes: largest * threads as u64,
            },
        ))
    }

    /// The plans with their worst moments found. A measured recovery takes longest when it has most to read, as a
    /// modelled one does.
    fn prepare_to_measure(&self, machine: Machine) -> Result<(Vec<Plan>, Estimate), RunError> {
        let runs = self.runs.map_or(MEASURED_RUNS, usize::from) as u32;
        let mut plans = Vec::new();
        let mut estimate = Estimate::default();
        for plan in self.scenario.plans() {
            let windows = (plan.run.detail == Detail::Windows).then_some("run.detail to windows");
            if let Some(key) =
                windows.or((!plan.profile.is_empty()).then_some("a key under `profile`"))
            {
                return Err(RunError::NeedsProfile {
                    layout: plan.name.clone(),
                    key,
                });
            }
            let (plan, foreseen, _) = modelling::resolve(plan, &Profile::like_a_local_disk())?;
            let footprint = Footprint::in_full(&plan, &foreseen.forecasted.outlook, true);
            footprint.check(&plan.name, machine)?;
            estimate.time += footprint.time() * runs;
            estimate.bytes = estimate.bytes.max(footprint.memory_on(machine));
            plans.push(plan);
        }
        Ok((plans, estimate))
    }

    fn trials(&self, default_runs: usize) -> Vec<Trial<'a>> {
        let rounds = 0..self.runs.map_or(default_runs, usize::from) as u64;
        let layouts = self.scenario.plans().iter().enumerate();
        let round = |round| {
            layouts.clone().map(move |(layout, plan)| Trial {
                layout,
                plan,
                seed: plan.run.seed.wrapping_add(round),
            })
        };
        rounds.flat_map(round).collect()
    }

    fn blank_comparison(&self) -> Comparison {
        let plans = self.scenario.plans();
        let layouts = plans.iter().map(|plan| LayoutResult {
            name: plan.name.clone(),
            set: plan.set.clone(),
            inputs: plan.into(),
            runs: Vec::new(),
        });
        let scenario = self.scenario.name().to_owned();
        let seed = plans[0].run.seed;
        Comparison {
            scenario,
            seed,
            layouts: layouts.collect(),
            notes: self.scenario.caveats(),
            ..Comparison::default()
        }
    }
}

impl Trial<'_> {
    fn span(&self) -> tracing::Span {
        tracing::info_span!("run", layout = self.plan.name, seed = self.seed)
    }
}

impl Comparison {
    /// A note that holds for several layouts is made once.
    fn enter(&mut self, trials: &[Trial<'_>], outcomes: Vec<Outcome>) {
        let mut noted: Vec<(String, BTreeSet<usize>)> = Vec::new();
        for (trial, Outcome { result, notes, .. }) in trials.iter().zip(outcomes) {
            self.layouts[trial.layout].runs.push(result);
            for note in notes.into_iter().map(|note| note.text) {
                match noted.iter_mut().find(|(known, _)| *known == note) {
                    Some((_, layouts)) => layouts.extend([trial.layout]),
                    None => noted.push((note, [trial.layout].into())),
                }
            }
        }
        for (note, layouts) in noted {
            let names: Vec<_> = layouts
                .into_iter()
                .map(|layout| &*self.layouts[layout].name)
                .collect();
            let names = match names.split_last() {
                Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
                _ => names.concat(),
            };
            self.notes.push(format!("In {names}, {note}"));
        }
    }
}

impl fmt::Debug for Compare<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compare")
            .field("scenario", &self.scenario.name())
            .field("runs", &self.runs)
            .finish_non_exhaustive()
    }
}
