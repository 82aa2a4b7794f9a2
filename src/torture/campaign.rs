//! Running the trials side by side, and gathering like violations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::JoinSet;

use super::{
    TortureError,
    cause::Cause,
    judge::Finding,
    options::Settings,
    plan,
    results::{TrialSummary, Verdict, Violation, ViolationKind},
    trial::{self, Trial, Tried},
};
use crate::{experiment::results::SCHEMA, faults::Fault, platform::live, server::Libraries};

/// About how long a trial waits, for its repair and its program's pauses, without using a core.
const IDLE_TIME: Duration = Duration::from_millis(600);
const MOST_JOBS_FOR_A_CORE: f64 = 8.0;

struct Campaign {
    settings: Arc<Settings>,
    libraries: Arc<Libraries>,
    trials_begun: u64,
    /// The longest step of the clean run.
    step: Duration,
}

/// A finding, and the faults that brought it about.
#[derive(Clone)]
struct Example {
    faults: Vec<Fault>,
    finding: Finding,
}

pub(super) async fn run(settings: Arc<Settings>) -> Result<Verdict, TortureError> {
    let began = Instant::now();
    let mut campaign = Campaign {
        settings,
        libraries: Arc::new(Libraries::new()?),
        trials_begun: 0,
        step: Duration::ZERO,
    };
    let mut trials = campaign.try_everything().await?;
    let mut violations = Vec::new();
    // A trial that is run again may show a cause that no other has.
    let mut judged = BTreeSet::new();
    while let Some(cause) = causes_in(&trials).find(|cause| !judged.contains(cause)) {
        judged.insert(cause);
        if let Some(example) = campaign.choose_example(&mut trials, cause).await? {
            let example = campaign.shrink(example).await?;
            let count = causes_in(&trials).filter(|found| *found == cause).count();
            violations.push(campaign.violation(example, count));
        }
    }
    violations.sort_by_key(|violation| violation.kind);
    Ok(Verdict {
        schema: SCHEMA,
        trials: trials.len() as u64,
        messages: campaign.settings.messages,
        seconds: began.elapsed().as_secs_f64(),
        violations,
        notes: notes_on(&trials),
        runs: trials.iter().map(summary_of).collect(),
    })
}

impl Campaign {
    /// A program that goes wrong with no fault gets no further trial.
    async fn try_everything(&mut self) -> Result<Vec<Tried>, TortureError> {
        let settings = Arc::clone(&self.settings);
        if !settings.faults.is_empty() {
            let tried = trial::run(self.trial(settings.faults.clone(), Some(self.step))).await?;
            if let (Some(fault), true) =
                (tried.unstruck.first(), tried.judgement.findings.is_empty())
            {
                let problem = format!(
                    "the fault \"{fault}\" never struck, so nothing was tested: the program never made that call, or it used no such part"
                );
                return Err(TortureError::Options(problem));
            }
            return Ok(vec![tried]);
        }
        let mut clean = trial::run(self.trial(Vec::new(), None)).await?;
        if !clean.judgement.findings.is_empty() {
            trust(&mut clean);
            return Ok(vec![clean]);
        }
        self.step = clean.longest_step;
        let singles =
            plan::single_faults(&clean.tallies, settings.group.layout(), settings.body.len());
        let total = singles.len() as u64 + settings.seeds;
        let seeded = (1..=settings.seeds).map(|seed| plan::seeded_faults(&singles, seed));
        let mut plans = singles
            .iter()
            .map(|fault| vec![fault.clone()])
            .chain(seeded);
        let jobs = self.jobs(&clean);
        let mut trials = vec![clean];
        let mut running = JoinSet::new();
        loop {
            while running.len() < jobs
                && let Some(faults) = plans.next()
            {
                running.spawn(trial::run(self.trial(faults, Some(self.step))));
            }
            let Some(joined) = running.join_next().await else {
                break;
            };
            trials.push(joined.map_err(std::io::Error::other)??);
            (settings.on_progress)((trials.len() - 1) as f64 / total as f64);
        }
        trials.sort_by_key(|tried| tried.number);
        Ok(trials)
    }

    fn trial(&mut self, faults: Vec<Fault>, step: Option<Duration>) -> Trial {
        self.trials_begun += 1;
        Trial {
            settings: Arc::clone(&self.settings),
            libraries: Arc::clone(&self.libraries),
            number: self.trials_begun,
            faults,
            step,
        }
    }

    /// Enough to keep the cores busy if the clean run was all work.
    fn jobs(&self, clean: &Tried) -> usize {
        match (self.settings.jobs, &self.settings.check) {
            (Some(jobs), _) => jobs.get(),
            (None, Some(_)) => 1,
            (None, None) => {
                let for_a_core = 1.0 + IDLE_TIME.div_duration_f64(clean.longest_step);
                (live::cores() as f64 * for_a_core.clamp(2.0, MOST_JOBS_FOR_A_CORE)) as usize
            }
        }
    }

    /// One that is certain, or else the first that happens again alone and with all the patience. A trial that is run
    /// again takes its new result.
    async fn choose_example(
        &mut self,
        trials: &mut [Tried],
        cause: Cause,
    ) -> Result<Option<Example>, TortureError> {
        let examples = trials.iter().filter_map(|tried| example_in(tried, cause));
        if let Some(certain) = examples
            .filter(|example| !example.finding.needs_confirming)
            .min_by_key(|example| example.faults.len())
        {
            return Ok(Some(certain));
        }
        let is_alone = trials.len() == 1;
        for tried in trials
            .iter_mut()
            .filter(|tried| finding_in(tried, cause).is_some())
        {
            // A lone trial had nothing beside it, and a stall has had all the patience.
            if !is_alone
                || matches!(
                    cause.kind(),
                    ViolationKind::Lost | ViolationKind::CheckFailed
                )
            {
                *tried = self
                    .try_alone([&tried.faults[..], &tried.unstruck].concat())
                    .await?;
                if finding_in(tried, cause).is_none() {
                    tried.judgement.notes.push(format!(
                        "a verdict of {} did not come again alone",
                        cause.kind()
                    ));
                }
            }
            if let Some(example) = example_in(tried, cause) {
                return Ok(Some(example));
            }
        }
        Ok(None)
    }

    async fn try_alone(&mut self, faults: Vec<Fault>) -> Result<Tried, TortureError> {
        let mut tried = trial::run(self.trial(faults, None)).await?;
        trust(&mut tried);
        Ok(tried)
    }

    /// Leaves out each fault that it happens without. The user's own faults stay as they were given.
    async fn shrink(&mut self, mut example: Example) -> Result<Example, TortureError> {
        let mut place = 0;
        while self.settings.faults.is_empty()
            && example.faults.len() > 1
            && place < example.faults.len()
        {
            let mut fewer = example.faults.clone();
            fewer.remove(place);
            let tried = trial::run(self.trial(fewer, Some(self.step))).await?;
            match example_in(&tried, example.finding.cause) {
                Some(smaller) => example = smaller,
                None => place += 1,
            }
        }
        Ok(example)
    }

    fn violation(&self, Example { faults, finding }: Example, trials: usize) -> Violation {
        let clauses: Vec<_> = faults.iter().map(Fault::in_words).collect();
        let condition = match &clauses[..] {
            [] => "With no fault at all".to_owned(),
            _ => format!("If {}", clauses.join(", and ")),
        };
        let mut replay = self.settings.replay.clone();
        for fault in &faults {
            replay.extend(["--fault".to_owned(), fault.to_string()]);
        }
        replay.push("--".to_owned());
        replay.extend(
            self.settings
                .command
                .iter()
                .map(|word| word.to_string_lossy().into_owned()),
        );
        Violation {
            kind: finding.cause.kind(),
            message: format!("{condition}, {}.", finding.outcome),
            fault: listed(&faults),
            history: finding.history,
            remedy: finding.cause.remedy().to_owned(),
            replay,
            trials: trials as u64,
            output: finding.output,
        }
    }
}

/// For a trial that ran alone, with all the patience.
fn trust(tried: &mut Tried) {
    for finding in &mut tried.judgement.findings {
        finding.needs_confirming = false;
    }
}

fn causes_in(trials: &[Tried]) -> impl Iterator<Item = Cause> + use<> {
    let findings = trials.iter().flat_map(|tried| &tried.judgement.findings);
    let causes: Vec<_> = findings.map(|finding| finding.cause).collect();
    causes.into_iter()
}

fn finding_in(tried: &Tried, cause: Cause) -> Option<&Finding> {
    tried
        .judgement
        .findings
        .iter()
        .find(|finding| finding.cause == cause)
}

fn example_in(tried: &Tried, cause: Cause) -> Option<Example> {
    Some(Example {
        finding: finding_in(tried, cause)?.clone(),
        faults: tried.faults.clone(),
    })
}

fn listed(faults: &[Fault]) -> String {
    let texts: Vec<_> = faults.iter().map(Fault::to_string).collect();
    texts.join("; ")
}

fn notes_on(trials: &[Tried]) -> Vec<String> {
    let mut seen = BTreeMap::<&str, Vec<&Tried>>::new();
    for tried in trials {
        for note in &tried.judgement.notes {
            seen.entry(note).or_default().push(tried);
        }
    }
    let mut notes = Vec::new();
    for (note, mut trials) in seen {
        trials.dedup_by_key(|tried| tried.number);
        let example = summary_of(trials[0]).fault;
        let example = if example.is_empty() {
            "the one with no fault".to_owned()
        } else {
            format!("\"{example}\"")
        };
        notes.push(match trials.len() {
            1 => format!("In one trial {note}: {example}."),
            count => format!("In {count} trials {note}, such as {example}."),
        });
    }
    notes
}

fn summary_of(tried: &Tried) -> TrialSummary {
    let mut violations: Vec<_> = tried
        .judgement
        .findings
        .iter()
        .map(|finding| finding.cause.kind())
        .collect();
    violations.sort();
    violations.dedup();
    TrialSummary {
        trial: tried.number,
        fault: listed(&[&tried.faults[..], &tried.unstruck].concat()),
        struck: tried.unstruck.is_empty(),
        violations,
        seconds: tried.elapsed.as_secs_f64(),
        own_seconds: tried.elapsed.saturating_sub(tried.running).as_secs_f64(),
    }
}
