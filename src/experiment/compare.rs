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
};

use tracing::Instrument;

use super::{
    Scenario,
    error::RunError,
    footprint::{Footprint, Machine},
    results::{Clock, Comparison, LayoutResult},
    run::{self, Outcome, Venue},
};

use crate::{
    model::profile::Profile,
    platform::{live, sim::Simulation},
    scenario::plan::Plan,
};

pub(super) const MEASURED_RUNS: usize = 3;
const PROGRESS_STEPS: f64 = 1e6;

/// A comparison of a scenario's layouts, to be run.
#[derive(Clone)]
#[must_use]
pub struct Compare<'a> {
    scenario: &'a Scenario,
    runs: Option<NonZeroUsize>,
    threads: usize,
    progress: Arc<dyn Fn(f64) + Send + Sync>,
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
        Self { scenario, runs: None, threads: live::cores(), progress: Arc::new(|_| {}) }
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
        self.progress = Arc::new(observer);
        self
    }

    /// Measures this machine, with real logs in a temporary directory under `parent`. The layouts take turns, so that
    /// a drift in the machine falls on all alike. The files are removed afterwards, also if this future is dropped.
    ///
    /// # Errors
    /// If a layout would not fit in memory or on the disk, or a run fails.
    pub async fn measure(&self, parent: impl AsRef<Path>) -> Result<Comparison, RunError> {
        let parent = parent.as_ref();
        let unusable = |cause| RunError::Directory { path: PathBuf::from(parent), cause };
        std::fs::create_dir_all(parent).map_err(unusable)?;
        let machine = Machine::with_directory(parent).map_err(unusable)?;
        self.scenario.plans().iter().try_for_each(|plan| Footprint::of(plan, true).check(&plan.name, machine))?;

        let (trials, mut comparison) = (self.trials(MEASURED_RUNS), self.blank_comparison());
        if machine.disk.is_none() {
            let path = parent.display();
            comparison
                .notes
                .push(format!("{path} is memory-backed, so a sync there means nothing: use --dir on a real disk."));
        }
        let mut outcomes = Vec::new();
        for (done, trial) in trials.iter().enumerate() {
            let directory = tempfile::Builder::new().prefix("plexq-").tempdir_in(parent).map_err(unusable)?;
            let (progress, count) = (Arc::clone(&self.progress), trials.len() as f64);
            let progress = Arc::new(move |part| progress((done as f64 + part) / count));
            let running = run::run(trial.plan, trial.seed, Venue::Directory(directory.path()), progress);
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
        let threads = self.threads.min(Machine::without_disk().room_to_model(self.scenario.plans())?);
        let (trials, steps_done) = (self.trials(1), Arc::new(AtomicU64::new(0)));
        let outcomes = live::map_on_threads(threads, trials.clone(), |trial| {
            let (observer, steps_done, own) = (Arc::clone(&self.progress), Arc::clone(&steps_done), AtomicU64::new(0));
            let all_steps = PROGRESS_STEPS * trials.len() as f64;
            let progress = Arc::new(move |part: f64| {
                let steps = (part * PROGRESS_STEPS) as u64;
                let more = steps.saturating_sub(own.swap(steps, Relaxed));
                observer((steps_done.fetch_add(more, Relaxed) + more) as f64 / all_steps);
            });
            let (simulation, plan, seed) = (Simulation::of(profile, trial.seed), trial.plan.clone(), trial.seed);
            let venue = simulation.clone();
            let running = async move { run::run(&plan, seed, Venue::Simulation(&venue), progress).await };
            trial.span().in_scope(|| simulation.run(running))?
        });

        let mut comparison =
            Comparison { clock: Clock::Modelled, profile: Some(profile.name().to_owned()), ..self.blank_comparison() };
        let outcomes = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
        let work: BTreeSet<_> = outcomes.iter().flat_map(|outcome| outcome.work.iter().copied()).collect();
        comparison.enter(&trials, outcomes);
        comparison.assumptions = profile.assumptions(|one| work.contains(&one));
        Ok(comparison)
    }

    fn trials(&self, default_runs: usize) -> Vec<Trial<'a>> {
        let rounds = 0..self.runs.map_or(default_runs, usize::from) as u64;
        let layouts = self.scenario.plans().iter().enumerate();
        let round = |round| {
            layouts.clone().map(move |(layout, plan)| Trial { layout, plan, seed: plan.run.seed.wrapping_add(round) })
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
        let (scenario, seed) = (self.scenario.name().to_owned(), plans[0].run.seed);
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
            for note in notes {
                match noted.iter_mut().find(|(known, _)| *known == note) {
                    Some((_, layouts)) => layouts.extend([trial.layout]),
                    None => noted.push((note, [trial.layout].into())),
                }
            }
        }
        for (note, layouts) in noted {
            let names: Vec<_> = layouts.into_iter().map(|layout| &*self.layouts[layout].name).collect();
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
