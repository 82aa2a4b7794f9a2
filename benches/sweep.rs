//! How a sweep scales.

mod support;

use std::num::NonZeroUsize;

use plexq::{
    Profile,
    experiment::{Scenario, Sweep},
};
use support::{Outcome, Target, median, note, report, scratch, seconds};

fn main() -> Outcome {
    let profile = Profile::load("z16")?;
    let rounds = (0..5)
        .map(|_| Ok([sweep(&profile, 1)?, sweep(&profile, 2)?]))
        .collect::<Outcome<Vec<_>>>()?;
    note(
        "sweep: 16 points on one core, s",
        median(rounds.iter().map(|[one, _]| *one).collect()),
    );
    report(
        "sweep: speed on two cores over one",
        median(rounds.iter().map(|[one, two]| one / two).collect()),
        Target::AtLeast(1.8),
    );
    Ok(())
}

fn sweep(profile: &Profile, threads: usize) -> Outcome<f64> {
    let scenario = Scenario::built_in("bridge", &["run.duration=60s"])?;
    let directory = scratch()?;
    let axes = vec![
        "run.seed=1,2,3,4".parse()?,
        "flows.*.size=500B,1KiB,2KiB,4KiB".parse()?,
    ];
    let sweep =
        Sweep::new(&scenario, axes, directory.path()).threads(NonZeroUsize::try_from(threads)?);
    Ok(seconds(|| Ok(sweep.model(profile)?))?.0)
}
