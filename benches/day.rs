//! How soon a bank's whole day is compared, sized and advised on, and how that time grows.

mod support;

use std::{num::NonZeroUsize, time::Duration};

use plexq::{
    Profile,
    experiment::{Compare, Scenario, results::RunResult},
    plan::{self, AdviceQuestion, BackupQuestion, OutageQuestion},
};
use support::{Outcome, Target, median, memory, note, report, seconds};

/// Each hour's share of the peak's load.
const HOURS: [f64; 24] = [
    0.08, 0.05, 0.04, 0.04, 0.06, 0.07, 0.1, 0.15, 0.2, 0.4, 0.7, 0.9, 1.0, 0.9, 0.8, 0.8, 0.85,
    0.75, 0.6, 0.45, 0.35, 0.25, 0.2, 0.12,
];
const PEAK_RATE: f64 = 4400.0;
const QUEUES: usize = 160;
const NIGHT_DEPTH: f64 = 5e6;

fn main() -> Outcome {
    let profile = Profile::load("z16")?;
    let site = Scenario::from_text("day", &day(NIGHT_DEPTH), &[])?;
    let (took, run) = compare(&site, &profile)?;
    let messages = run.flows.iter().map(|flow| flow.put).sum::<u64>() as f64;
    note("the day: millions of messages", messages / 1e6);
    note(
        "the day: millions deep",
        run.flows
            .iter()
            .map(|flow| flow.peak_depth)
            .max()
            .unwrap_or(0) as f64
            / 1e6,
    );
    report("compare: the day, s", took, Target::AtMost(10.0));
    report(
        "compare: its peak memory, MiB",
        memory("VmHWM")? / f64::from(1 << 20),
        Target::AtMost(500.0),
    );

    // Its first ten hours have the night's depth and the morning's rise.
    let morning = ["run.detail=full", "run.duration=10h", "events=[]"];
    let (in_full, morning) = compare(
        &Scenario::from_text("day", &day(NIGHT_DEPTH), &morning)?,
        &profile,
    )?;
    let whole = in_full * messages / morning.simulated as f64;
    note(
        "--detail full: the day, at the speed of its first ten hours, s",
        whole,
    );
    report(
        "--detail full over the default",
        whole / took,
        Target::AtLeast(30.0),
    );

    let deep = Scenario::from_text("day", &day(10.0 * NIGHT_DEPTH), &[])?;
    let ratios = (0..3).map(|_| Ok(compare(&deep, &profile)?.0 / compare(&site, &profile)?.0));
    report(
        "compare: ten times the depth, over the day",
        median(ratios.collect::<Outcome<_>>()?),
        Target::AtMost(2.0),
    );

    let outage = OutageQuestion::new(Duration::from_secs(4 * 3600));
    let took = seconds(|| Ok(plan::size_for_outage(&site, &profile, &outage)?))?.0;
    report("size: an outage of 4 h, s", took, Target::AtMost(10.0));
    let backups = BackupQuestion::new(Duration::from_secs(240));
    let took = seconds(|| Ok(plan::plan_backups(&site, &profile, &backups)?))?.0;
    report(
        "backup-plan: a target of 4 min, s",
        took,
        Target::AtMost(10.0),
    );
    let mut question = AdviceQuestion::default();
    question.target = Some(Duration::from_secs(120));
    let (took, advice) = seconds(|| Ok(plan::advise(&site, &profile, &question)?))?;
    advice
        .proposal
        .ok_or("the benchmark needs a layout that can be improved")?;
    report("advise: a target of 2 min, s", took, Target::AtMost(60.0));

    let bank = Scenario::built_in("bank", &[])?;
    let took = seconds(|| Ok(Compare::new(&bank).model(&profile)?))?.0;
    report(
        "compare bank: its three layouts, s",
        took,
        Target::AtMost(10.0),
    );

    for detail in ["run.detail=auto", "run.detail=full"] {
        let of = |flows| {
            Outcome::Ok(
                compare(
                    &Scenario::from_text("flows", &steady(flows), &[detail])?,
                    &profile,
                )?
                .0,
            )
        };
        let ratios = (0..3).map(|_| Ok(of(500)? / of(50)?));
        let what = format!("compare: 500 flows over 50, with {detail}");
        report(
            &what,
            median(ratios.collect::<Outcome<_>>()?),
            Target::AtMost(10.0),
        );
    }
    Ok(())
}

/// Four members and five structures, with a few busy queues and many quiet ones. One queue fills overnight.
fn day(depth: f64) -> String {
    let curve = |peak: f64| HOURS.map(|share| (peak * share * 100.0).round() / 100.0);
    let other_log = HOURS.map(|share| format!("{:.0}KB/s", 2000.0 * share));
    let mut text = format!(
        "group = {{ members = 4, other_log = {{ every = '1h', values = {other_log:?} }} }}\n\
         run = {{ duration = '24h', backup_every = '30m' }}\n\
         events = [{{ at = 'worst', fail = 'structures' }}]\n\
         layouts.today.structures.NIGHT = {{ recover = true, size = '256GiB' }}\n\
         layouts.today.queues.'NIGHT.OUT'.cfstruct = 'NIGHT'\n\
         flows.night = {{ queue = 'NIGHT.OUT', persistent = true, size = '1500B', producers = 16, batch = 10, \
         rate = {{ every = '3h', values = [{}, 0, 0, 0, 0, 0, 0, 0] }}, \
         servers = {{ every = '4h', values = [0, 40, 0, 0, 0, 0] }}, service = '{:.0}us' }}\n",
        depth / 10_800.0,
        40.0 * 5400e6 / depth,
    );
    for structure in 0..4 {
        text += &format!(
            "layouts.today.structures.APP{structure} = {{ recover = true, size = '4GiB' }}\n"
        );
    }
    let harmonic: f64 = (1..=QUEUES).map(|rank| 1.0 / rank as f64).sum();
    for queue in 0..QUEUES {
        let name = format!("APP{}.Q{queue}", queue % 4);
        let rates = curve(PEAK_RATE / harmonic / (queue + 1) as f64);
        text += &format!(
            "layouts.today.queues.'{name}'.cfstruct = 'APP{}'\n\
             flows.f{queue} = {{ queue = '{name}', persistent = {}, size = '{}B', servers = 4, \
             rate = {{ every = '1h', values = {rates:?} }} }}\n",
            queue % 4,
            queue % 3 == 1,
            1000 + 20 * queue,
        );
    }
    text
}

/// Like flows at 20 messages a second each, for five minutes with a failure.
fn steady(flows: usize) -> String {
    let mut text = "group = { members = 4, other_log = '2MB/s' }\nrun.duration = '5m'\n\
                    events = [{ at = '4m', fail = 'structures' }]\nlayouts.today.structures.APP1.recover = true\n"
        .to_owned();
    for flow in 0..flows {
        text += &format!(
            "layouts.today.queues.Q{flow}.cfstruct = 'APP1'\n\
             flows.f{flow} = {{ queue = 'Q{flow}', persistent = {}, rate = 20, servers = 2 }}\n",
            flow % 2 == 0
        );
    }
    text
}

/// The first layout, on one core.
fn compare(scenario: &Scenario, profile: &Profile) -> Outcome<(f64, RunResult)> {
    let (took, mut comparison) = seconds(|| {
        Ok(Compare::new(scenario)
            .threads(NonZeroUsize::MIN)
            .model(profile)?)
    })?;
    Ok((took, comparison.layouts.remove(0).runs.remove(0)))
}
