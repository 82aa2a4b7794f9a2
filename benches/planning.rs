//! How soon the planning commands answer, and how a sweep scales.

mod support;

use std::{num::NonZeroUsize, time::Duration};

use plexq::{
    Profile,
    experiment::{Scenario, Sweep},
    plan::{self, AdviceQuestion, BackupQuestion, OutageQuestion},
};
use support::{Outcome, Target, median, note, report, scratch, seconds};

fn main() -> Outcome {
    let (profile, text) = (Profile::load("z16")?, site(500));
    let load = || Scenario::from_text("site", &text, &[]);
    let outage = OutageQuestion::new(Duration::from_secs(7200));
    let (took, _) = seconds(|| Ok(plan::size_for_outage(&load()?, &profile, &outage)?))?;
    report("size: 500 queues through an outage of 2 h, s", took, Target::AtMost(10.0));
    let (took, _) =
        seconds(|| Ok(plan::plan_backups(&load()?, &profile, &BackupQuestion::new(Duration::from_secs(300)))?))?;
    report("backup-plan: 500 queues, s", took, Target::AtMost(10.0));
    let (took, _) = seconds(|| {
        let advice = plan::advise(&load()?, &profile, &AdviceQuestion::default())?;
        advice.proposal.ok_or("the benchmark needs a layout that can be improved".into())
    })?;
    report("advise: 500 queues, both layouts simulated, s", took, Target::AtMost(60.0));

    let rounds = (0..5).map(|_| Ok([sweep(&profile, 1)?, sweep(&profile, 2)?])).collect::<Outcome<Vec<_>>>()?;
    note("sweep: 16 points on one core, s", median(rounds.iter().map(|[one, _]| *one).collect()));
    report(
        "sweep: speed on two cores over one",
        median(rounds.iter().map(|[one, two]| one / two).collect()),
        Target::AtLeast(1.8),
    );
    Ok(())
}

/// Queues on four structures, at 20 messages a second for each flow. Every fifth queue is mixed, and every
/// twenty-fifth is 20,000 deep.
fn site(queues: usize) -> String {
    let mut text = "group = { members = 4, other_log = '2MB/s' }\n".to_owned();
    text.extend(
        (0..4).map(|structure| {
            format!("layouts.today.structures.APP{structure} = {{ recover = true, size = '4GiB' }}\n")
        }),
    );
    for queue in 0..queues {
        text += &format!("layouts.today.queues.Q{queue}.cfstruct = 'APP{}'\n", queue % 4);
        let common = format!("queue = 'Q{queue}', rate = 20, size = '{}B'", 500 + 37 * queue);
        if queue % 2 == 0 || queue % 5 == 0 {
            let (servers, backlog) = if queue % 25 == 0 { (0, 20_000) } else { (2, 0) };
            text += &format!(
                "flows.p{queue} = {{ {common}, persistent = true, servers = {servers}, backlog = {backlog}, outage_target = '10m' }}\n"
            );
        }
        if queue % 2 == 1 || queue % 5 == 0 {
            text += &format!(
                "flows.n{queue} = {{ {common}, servers = {}, outage_target = '10s' }}\n",
                if queue % 25 == 0 { 0 } else { 2 }
            );
        }
    }
    text
}

fn sweep(profile: &Profile, threads: usize) -> Outcome<f64> {
    let (scenario, directory) = (Scenario::built_in("bridge", &["run.duration=60s"])?, scratch()?);
    let axes = vec!["run.seed=1,2,3,4".parse()?, "flows.*.size=500B,1KiB,2KiB,4KiB".parse()?];
    let sweep = Sweep::new(&scenario, axes, directory.path()).threads(NonZeroUsize::try_from(threads)?);
    Ok(seconds(|| Ok(sweep.model(profile)?))?.0)
}
