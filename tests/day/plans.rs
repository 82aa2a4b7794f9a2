//! `size`, `backup-plan` and `advise` against what `compare` gives when their advice is taken.

use std::time::Duration;

use plexq::{
    experiment::results::RunResult,
    plan::{self, AdviceQuestion, BackupQuestion, LayoutBackups, LayoutSizing, OutageQuestion},
};
use proptest::prelude::*;

use crate::{
    random::{config, scenarios},
    support::{assert_near, compare, outage, run, scenario, z16},
};

const LOSSES: &[&str] = &["structures", "facility:CF1", "structure:R1"];

/// Payments peak in the third minute, and statements gather through the first.
const PEAKS: &str = "
run.duration = '4m'
flows.pay = { queue = 'PAY.IN', rate = { every = '1m', values = [2, 10, 60, 10] }, arrivals = 'steady', servers = 2 }
[flows.statements]
queue = 'STMT.OUT'
arrivals = 'steady'
size = '20KiB'
rate = { every = '1m', values = [30, 0, 0, 0] }
servers = { every = '1m', values = [0, 2, 0, 0] }
[layouts.today]
structures = { PAY.recover = true, BATCH.recover = true }
queues = { 'PAY.IN'.cfstruct = 'PAY', 'STMT.OUT'.cfstruct = 'BATCH' }
";

/// An event raises the rate for good.
const RAISED: &str = "
profile.log_read_rate = '200KB/s'
run = { duration = '100s', backup_every = '40s', exclint = '2s' }
flows.pay = { queue = 'PAY.IN', persistent = true, rate = 2, arrivals = 'steady', servers = 2 }
layouts.today = { structures.PAY.recover = true, queues = { 'PAY.IN'.cfstruct = 'PAY' } }
events = [{ at = '0s', set = { 'flows.pay.rate' = 40 } }, { at = 'worst', fail = 'structures' }]
";

fn size(text: &str, settings: &[&str], seconds: u64, stop: &[&str]) -> LayoutSizing {
    let mut question = OutageQuestion::new(Duration::from_secs(seconds));
    question.stop = stop.iter().map(ToString::to_string).collect();
    plan::size_for_outage(&scenario(text, settings), &z16(), &question)
        .unwrap()
        .layouts
        .remove(0)
}

fn backups(text: &str, settings: &[&str], target: f64) -> LayoutBackups {
    let question = BackupQuestion::new(Duration::from_secs_f64(target));
    plan::plan_backups(&scenario(text, settings), &z16(), &question)
        .unwrap()
        .layouts
        .remove(0)
}

fn advise(text: &str, target: f64) -> plan::Advice {
    let mut question = AdviceQuestion::default();
    question.target = Some(Duration::from_secs_f64(target));
    plan::advise(&scenario(text, &[]), &z16(), &question).unwrap()
}

/// The settings that take a backup plan's advice.
fn taking(plan: &LayoutBackups) -> [String; 2] {
    [
        format!("run.backup_every={}s", plan.figures_for_s),
        format!("run.duration={}ms", (plan.duration_s * 1e3).round()),
    ]
}

fn refused_for_room(run: &RunResult) -> u64 {
    run.flows
        .iter()
        .flat_map(|flow| [2053, 2192].map(|reason| flow.rejected.get(&reason)))
        .flatten()
        .sum()
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn the_advised_size_refuses_nothing_whenever_the_servers_stop(text in scenarios(&[""]), start in 0..120_u32) {
        let sizing = size(&text, &["run.detail=windows"], 40, &[]);
        prop_assert_eq!(sizing.simulated_refusals, Some(0));
        let mut settings = vec!["run.detail=full".to_owned(), format!("run.duration={}s", (start + 45).max(120))];
        for structure in &sizing.structures {
            let bytes = structure.structure_bytes.unwrap();
            let keys = ["size", "initsize"];
            settings.extend(keys.map(|key| format!("layouts.today.structures.{}.{key}={bytes}B", structure.name)));
        }
        for queue in &sizing.queues {
            let maxdepth = queue.maxdepth.max(queue.maxdepth_needed);
            settings.push(format!("layouts.today.queues.{}.maxdepth={maxdepth}", queue.name));
        }
        let stopped = format!("{text}[[events]]\nat = '{start}s'\nfor = '40s'\nset = {{ 'flows.*.servers' = 0 }}");
        let settings = Vec::from_iter(settings.iter().map(String::as_str));
        prop_assert_eq!(refused_for_room(&run(&stopped, &settings)), 0, "{}\n{:?}", stopped, settings);
    }

    #[test]
    fn the_advised_interval_meets_its_target(text in scenarios(LOSSES), target in 15.0..25.0) {
        let text = text.replace("'37s'\nfail", "'worst'\nfail").replace("'70s'\nfail", "'worst'\nfail");
        let plan = backups(&text, &[], target);
        prop_assume!(plan.backup_every_s.is_some_and(|every| every < 300.0));
        let [every, duration] = taking(&plan);
        let run = run(&text, &[&every, &duration, "run.detail=full"]);
        let recovered = run.flows.iter().filter(|flow| flow.structure != "N");
        let longest = recovered.map(|flow| flow.outage_s.unwrap()).fold(0.0, f64::max);
        prop_assert!(longest <= target && longest <= plan.worst_recovery_s, "{longest} against {plan:?}\n{text}");
    }

    #[test]
    fn the_figures_of_advice_are_those_of_comparing_its_proposal(text in scenarios(LOSSES), target in 8.0..15.0) {
        let advice = advise(&text, target);
        let comparison = compare(&format!("{text}\n{}", advice.layout_toml), &[]);
        let assessments = Vec::from_iter([&advice.today].into_iter().chain(&advice.proposal));
        prop_assert_eq!(assessments.len(), comparison.layouts.len());
        for (assessment, layout) in assessments.iter().zip(&comparison.layouts) {
            let advised = Vec::from_iter(assessment.flows.iter().map(|flow| (flow.outage_s, flow.lost)));
            let compared = Vec::from_iter(layout.runs[0].flows.iter().map(|flow| (flow.outage_s, flow.lost)));
            prop_assert_eq!(advised, compared, "{}\n{}", text, advice.layout_toml);
        }
    }
}

#[test]
fn an_outage_of_the_servers_starts_at_each_structures_worst_hour() {
    let sizing = size(PEAKS, &[], 30, &[]);
    let [batch, pay] = &sizing.structures[..] else {
        panic!("not two structures")
    };
    assert!(
        (120.0..=150.0).contains(&pay.outage_starts_s),
        "{}",
        pay.outage_starts_s
    );
    assert_near(pay.messages as f64, 1800.0, 0.01);
    assert_near(batch.messages as f64, 1800.0, 0.01);
}

#[test]
fn a_structure_is_sized_for_its_own_night_when_only_another_application_stops() {
    let sizing = size(PEAKS, &[], 10, &["PAY"]);
    assert_eq!(
        sizing.structures[0].structure_bytes,
        size(PEAKS, &[], 1, &["STMT.OUT"]).structures[0].structure_bytes
    );
    assert_near(sizing.queues[1].peak_depth as f64, 1800.0, 0.01);
    let sizing = size(PEAKS, &[], 10, &["STMT*"]);
    assert!(sizing.queues[0].peak_depth < 10, "{:?}", sizing.queues[0]);
    let mut question = OutageQuestion::new(Duration::from_secs(10));
    question.stop = vec!["NOBODY".to_owned()];
    let refusal = plan::size_for_outage(&scenario(PEAKS, &[]), &z16(), &question).unwrap_err();
    assert!(refusal.to_string().contains("NOBODY"));
}

#[test]
fn a_peak_seen_on_another_day_bounds_the_size_from_below() {
    for seen in [
        "flows.pay.peak_depth=500000",
        "layouts.today.peaks.PAY={ entries = 500000, elements = 3000000 }",
    ] {
        let pay = size(PEAKS, &[seen], 10, &[]).structures.remove(1);
        assert!(
            pay.is_for_seen_peak && pay.structure_bytes > Some(500 << 20),
            "{seen}: {pay:?}"
        );
    }
}

#[test]
fn every_command_follows_an_event_that_changes_the_rate() {
    let compared = outage(RAISED, &[]);
    let advice = advise(RAISED, compared * 0.6);
    assert_eq!(advice.today.flows[0].outage_s, Some(compared));
    assert!(advice.proposal.unwrap().flows[0].outage_s <= Some(compared * 0.6));
    assert_near(
        backups(RAISED, &[], compared).backup_every_s.unwrap(),
        39.0,
        0.1,
    );
    assert_near(
        size(RAISED, &[], 20, &[]).queues[0].depth as f64,
        800.0,
        0.01,
    );
}

#[test]
fn the_interval_for_a_queue_that_only_grows_meets_the_target_in_a_run_that_long() {
    let text = "run.duration = '1m'\nflows.out = { queue = 'Q', persistent = true, rate = 5, size = '15000B' }\n\
                layouts.a = { structures.S = { recover = true, size = '8GiB' }, queues.Q.cfstruct = 'S' }";
    let plan = backups(text, &["run.detail=windows"], 20.0);
    let [every, duration] = taking(&plan);
    let failure = "events=[{ at = 'worst', fail = 'structures' }]";
    let compared = outage(text, &[&every, &duration, failure, "run.detail=windows"]);
    assert!(compared <= 20.0 && compared > 19.0, "{compared}");
    assert_eq!(compared, plan.worst_recovery_s);
}

#[test]
fn a_backup_plan_names_the_structure_that_limits_it() {
    let slow = [
        "layouts.today.structures.PAY.recauto=false",
        "run.operator_delay=20s",
        "flows.*.persistent=true",
    ];
    let settings = [
        &slow[..],
        &["profile.log_read_rate=2MB/s", "run.exclint=1s"],
    ]
    .concat();
    assert_eq!(
        backups(PEAKS, &settings, 35.0).limited_by.as_deref(),
        Some("PAY")
    );
}

#[test]
fn a_size_holds_with_automatic_alteration_and_is_never_below_the_least() {
    let altering = [
        "layouts.today.structures.*.allowautoalt=true",
        "run.detail=windows",
        "flows.pay.size=2KiB",
    ];
    for seconds in [1, 4 * 3600] {
        assert_eq!(
            size(PEAKS, &altering, seconds, &[]).simulated_refusals,
            Some(0)
        );
    }
}

#[test]
fn queues_drain_after_the_longest_outage() {
    let slow = [
        "flows.*.rate=0.001",
        "flows.*.servers=1",
        "run.detail=windows",
        "run.backup_every=never",
    ];
    assert!(
        size(PEAKS, &slow, 30 * 86_400, &[])
            .queues
            .iter()
            .all(|queue| queue.drain_s.is_some())
    );
}

#[test]
fn an_overloaded_queue_never_drains_and_its_neighbour_fills_the_structure_later() {
    let text = "run = { duration = '1s', detail = 'windows' }\n\
                flows.big = { queue = 'BIG', rate = 6000, size = '100KiB', servers = 2 }\n\
                flows.small = { queue = 'SMALL', rate = 200, servers = 2 }\n\
                [layouts.today]\nstructures.APP1.recover = true\n\
                queues = { BIG = { cfstruct = 'APP1', maxdepth = 500 }, SMALL.cfstruct = 'APP1' }";
    let sizing = size(text, &[], 1, &[]);
    assert_eq!(sizing.queues[0].drain_s, None);
    assert_near(
        sizing.structures[0].refusals[1].after_s,
        477_000.0 / 200.0,
        0.02,
    );
}
