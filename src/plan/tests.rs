//! What the planning commands foretell, against the engine running every message and every backup.

use std::time::Duration;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::{
    experiment::{Compare, Scenario, results::RunResult},
    model::{profile::Profile, units::GIB},
};

/// Slow to read, so that a short run has a long recovery.
fn profile() -> Profile {
    Profile::from_text(
        "test",
        "extends = 'z16'\nlog_read_rate = '1MB/s'\nrestore_rate = '2MB/s'",
    )
    .unwrap()
}

fn simulate(scenario: &Scenario) -> RunResult {
    Compare::new(scenario)
        .model(&profile())
        .unwrap()
        .layouts
        .remove(0)
        .runs
        .remove(0)
}

/// With every flow's servers stopped for the first seconds.
fn stopped(scenario: &Scenario, seconds: u32) -> RunResult {
    let event =
        format!("events=[{{ at = '0s', set = {{ 'flows.*.servers' = 0 }}, for = '{seconds}s' }}]");
    simulate(&scenario.overridden(&[event]).unwrap())
}

fn is_near(found: f64, expected: f64) -> bool {
    (found / expected - 1.0).abs() <= 0.05
}

#[test]
fn sizes_are_within_three_percent_of_ibms_table_both_ways() {
    let table = [
        (1164, 1_900_000),
        (2048, 1_150_000),
        (4096, 650_000),
        (8192, 340_000),
        (16_384, 175_000),
        (32_768, 90_000),
        (64_512, 45_000),
    ];
    for (length, published) in table {
        let messages: Messages = format!("{length}B").parse().unwrap();
        let held = messages.held_in(4 * GIB).unwrap().messages;
        let needed = messages.needing(published).unwrap();
        assert!(
            (held as f64 / published as f64 - 1.0).abs() < 0.03
                && (needed.structure_bytes as f64 / (4 * GIB) as f64 - 1.0).abs() < 0.03
        );
        assert!(
            needed.messages >= published
                && messages
                    .held_in(needed.structure_bytes - (1 << 20))
                    .unwrap()
                    .messages
                    < published
        );
    }
    assert_eq!(
        [24, 25].map(|cfcc| size_admin(4, cfcc).unwrap().structure_bytes >> 20),
        [16, 24]
    );
}

#[test]
fn a_mixture_fills_a_structure_otherwise_than_its_mean() {
    let held = |sizes: &str| {
        sizes
            .parse::<Messages>()
            .unwrap()
            .held_in(GIB)
            .unwrap()
            .messages
    };
    assert!(held("1KiB:9,91KiB:1") > 5 * held("10KiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_first_refusal_comes_when_foretold_and_the_advised_size_survives(
        small in select(&["100B", "1KiB", "5KiB"][..]),
        large in select(&["2KiB", "40KiB", "200KiB"][..]),
        structure in select(&["cflevel = 5", "cflevel = 4", "dsexpand = false, dssize = '8MiB'", "allowautoalt = true, initsize = '27MiB'"][..]),
        maxdepth in select(&[700, 999_999][..]),
        rate in 20..60_u32,
    ) {
        let text = format!(
            "flows.a = {{ queue = 'A', rate = {rate}, arrivals = 'steady', size = '{small}', backlog = 100, producers = 3 }}\n\
             flows.b = {{ queue = 'B', rate = 10, arrivals = 'steady', size = '{large}', producers = 3 }}\n\
             [layouts.only]\nstructures.APP1 = {{ size = '32MiB', {structure} }}\n\
             queues.A = {{ cfstruct = 'APP1', maxdepth = {maxdepth} }}\nqueues.B = {{ cfstruct = 'APP1' }}"
        );
        let scenario = Scenario::from_text("test", &text, &[]).unwrap();
        let outage = Duration::from_secs(400);
        let sizing = size_for_outage(&scenario, &profile(), &OutageQuestion::new(outage)).unwrap();
        let structure = &sizing.layouts[0].structures[0];
        let foretold = &structure.refusals[0];
        let start = structure.outage_starts_s;
        let run = simulate(&scenario.overridden(&[format!("run.duration={}s", (start + foretold.after_s * 1.1).ceil())]).unwrap());
        let first = run.flows.iter().filter_map(|flow| Some((flow.first_rejected_s?, flow))).min_by(|a, b| a.0.total_cmp(&b.0));
        let (at, flow) = first.ok_or_else(|| TestCaseError::fail(format!("nothing was refused by {foretold:?}")))?;
        prop_assert!(is_near(at, start + foretold.after_s), "{at} against {foretold:?}");
        let reason = if foretold.limit == "MAXDEPTH" { 2053 } else { 2192 };
        prop_assert!(flow.rejected.contains_key(&reason));

        let random = scenario.overridden(&["flows.*.arrivals=poisson".to_owned()]).unwrap();
        let checked = size_for_outage(&random, &profile(), &OutageQuestion { simulate: true, ..OutageQuestion::new(outage) }).unwrap();
        prop_assert_eq!(checked.layouts[0].simulated_refusals, Some(0));
    }

    #[test]
    fn the_advised_interval_meets_the_target_and_comes_close_to_it(
        rate in 30..90_u32,
        backlog in select(&[0, 400, 2000][..]),
        other_log in select(&["0B/s", "100KB/s"][..]),
        extra in select(&["run.seed=2", "run.backup_member=MQ03", "flows.a.next=b", "flows.a.batch=5", "layouts.only.structures.*.recauto=false"][..]),
    ) {
        let text = format!(
            "group.other_log = '{other_log}'\nrun = {{ exclint = '5s', operator_delay = '3s' }}\n\
             flows.a = {{ queue = 'A', persistent = true, rate = {rate}, size = '3KiB', servers = 3 }}\n\
             flows.b = {{ queue = 'B', persistent = true, rate = 20, servers = 3 }}\n\
             flows.deep = {{ queue = 'DEEP', persistent = true, backlog = {backlog}, size = '2KiB' }}\n\
             [layouts.only]\nstructures = {{ APP1.recover = true, APP2.recover = true }}\n\
             queues = {{ A.cfstruct = 'APP1', B.cfstruct = 'APP1', DEEP.cfstruct = 'APP2' }}"
        );
        let target = 25.0;
        let plan = plan_backups(&Scenario::from_text("test", &text, &[extra]).unwrap(), &profile(), &BackupQuestion::new(Duration::from_secs_f64(target))).unwrap();
        let layout = &plan.layouts[0];
        let interval = plan.layouts[0].backup_every_s.unwrap();
        let settings = [format!("run.backup_every={interval}s"), format!("run.duration={}s", layout.duration_s)];
        let text = format!("events = [{{ at = 'worst', fail = 'structures' }}]\n{text}");
        let outage = simulate(&Scenario::from_text("test", &text, &[extra, &settings[0], &settings[1]]).unwrap()).flows[0].outage_s.unwrap();
        prop_assert!(outage <= target && is_near(outage, layout.worst_recovery_s), "{outage} against {}", layout.worst_recovery_s);
        prop_assert!(is_near(layout.simulated_recovery_s.unwrap(), outage) && layout.worst_recovery_s > 0.9 * target, "{:?}", layout.simulated_recovery_s);
    }
}

#[test]
fn a_queue_drains_when_foretold() {
    let text = "flows.a = { queue = 'A', persistent = true, rate = 100, arrivals = 'steady', servers = 2, service = '8ms' }\n\
                run.duration = '70s'\n\
                [layouts.only]\nstructures.APP1.recover = true\nqueues.A.cfstruct = 'APP1'";
    let scenario = Scenario::from_text("test", text, &[]).unwrap();
    let size = |growth| {
        size_for_outage(
            &scenario,
            &profile(),
            &OutageQuestion {
                growth,
                ..OutageQuestion::new(Duration::from_secs(30))
            },
        )
        .unwrap()
    };
    assert!(is_near(
        size(1.0).layouts[0].queues[0].drain_s.unwrap(),
        stopped(&scenario, 30).flows[0].caught_up_s.unwrap() - 30.0
    ));
    let overloaded = size(3.0);
    assert_eq!(overloaded.layouts[0].queues[0].drain_s, None);
    assert!(
        overloaded
            .notes
            .iter()
            .any(|note| note.contains("A is overloaded")),
        "{:?}",
        overloaded.notes
    );
}

#[test]
fn a_drain_allows_for_shared_forces_offloading_and_duplexing() {
    let text = "flows.a = { queue = 'A', persistent = true, rate = 1000, servers = 4 }\nrun.duration = '6s'\n\
                [layouts.only]\nstructures.APP1.recover = true\nqueues.A.cfstruct = 'APP1'";
    let cases: [&[&str]; 9] = [
        &[],
        &["flows.a.servers=1"],
        &[
            "flows.a.servers=16",
            "flows.a.service=500us",
            "group.members=1",
        ],
        &["flows.a.batch=20"],
        &["flows.a.syncpoint=false"],
        &["flows.a.size=100KiB"],
        &["flows.a.size=100KiB", "flows.a.persistent=false"],
        &[
            "flows.a.persistent=false",
            "layouts.only.structures.APP1.duplex=true",
        ],
        &[
            "flows.a.size=4KiB",
            "layouts.only.structures.APP1.size=36MiB",
        ],
    ];
    for settings in cases {
        let scenario = Scenario::from_text("test", text, settings).unwrap();
        let sizing = size_for_outage(
            &scenario,
            &profile(),
            &OutageQuestion::new(Duration::from_secs(3)),
        )
        .unwrap();
        let foretold = sizing.layouts[0].queues[0].drain_s.unwrap();
        let run = stopped(&scenario, 3);
        // The same count of messages, whatever chance brought.
        let took =
            (run.flows[0].caught_up_s.unwrap() - 3.0) * 3000.0 / run.flows[0].peak_depth as f64;
        assert!(
            is_near(foretold, took) && sizing.notes.is_empty(),
            "{settings:?}: {foretold} against {took}"
        );
    }
}

#[test]
fn a_queue_fed_by_next_is_sized_and_drained_for_the_surge() {
    let text = "flows.a = { queue = 'A', rate = 200, arrivals = 'steady', servers = 16, service = '1ms', next = 'b' }\n\
                flows.b = { queue = 'B', size = '8KiB', servers = 3, service = '10ms' }\nrun.duration = '40s'\n\
                [layouts.only]\nstructures = { SA.recover = false, SB.recover = false }\n\
                queues = { A.cfstruct = 'SA', B.cfstruct = 'SB' }";
    let both = |settings: &str| {
        let scenario =
            Scenario::from_text("test", text, &settings.split(' ').collect::<Vec<_>>()).unwrap();
        let question = OutageQuestion {
            simulate: true,
            ..OutageQuestion::new(Duration::from_secs(10))
        };
        (
            size_for_outage(&scenario, &profile(), &question)
                .unwrap()
                .layouts
                .remove(0),
            stopped(&scenario, 10).flows.remove(1),
        )
    };
    let (sizing, fed) = both("run.seed=1");
    assert!(sizing.survives && sizing.simulated_refusals == Some(0));
    assert!(is_near(
        sizing.queues[1].peak_depth as f64,
        fed.peak_depth as f64
    ));
    assert!(is_near(
        sizing.queues[1].drain_s.unwrap(),
        fed.caught_up_s.unwrap() - 10.0
    ));
    for slowed_by_offloading in [
        "flows.b.service=200us",
        "flows.b.service=100us flows.b.size=50KiB",
    ] {
        assert_eq!(both(slowed_by_offloading).0.simulated_refusals, Some(0));
    }
    for tight in [
        "layouts.only.structures.SB.size=24MiB",
        "layouts.only.queues.B.maxdepth=1000",
    ] {
        let (sizing, fed) = both(tight);
        let refusal = sizing.structures[1].drain_refusal.as_ref().unwrap();
        assert!(
            !sizing.survives && is_near(refusal.after_s, fed.first_rejected_s.unwrap()),
            "{refusal:?}"
        );
        assert_eq!(sizing.simulated_refusals, Some(0));
    }
}

#[test]
fn a_backup_plan_counts_the_growth_of_a_queue_that_has_no_servers() {
    let text = "flows.a = { queue = 'A', persistent = true, rate = 20, size = '8KiB', arrivals = 'steady' }\n\
                run = { duration = '100s', backup_every = '30s', exclint = '5s' }\n\
                [layouts.only]\nstructures.APP1.recover = true\nqueues.A.cfstruct = 'APP1'";
    let plan = |setting: &str| {
        let scenario = Scenario::from_text("test", text, &[setting]).unwrap();
        plan_backups(
            &scenario,
            &profile(),
            &BackupQuestion::new(Duration::from_secs(30)),
        )
        .unwrap()
    };
    let growing = plan("run.seed=1");
    let last_round = (growing.layouts[0].duration_s / growing.layouts[0].figures_for_s).floor();
    let depth = 20.0 * (last_round * growing.layouts[0].figures_for_s - 5.0);
    assert!(
        is_near(
            growing.layouts[0].backup_bytes as f64,
            depth * (8192.0 + 500.0)
        ),
        "{:?}",
        growing.layouts[0]
    );
    assert!(
        growing
            .notes
            .iter()
            .any(|note| note.contains("grows without limit"))
    );
    assert!(is_near(
        plan("layouts.only.queues.A.maxdepth=100").layouts[0].backup_bytes as f64,
        100.0 * 8692.0
    ));
}

#[test]
fn a_calibrated_profile_gives_back_what_was_observed() {
    let observations = Observations {
        recovery: Some(Duration::from_secs(142)),
        log_bytes: 12_000_000_000,
        structure_bytes: Some(20_480 << 10),
        entries: 4671,
        ..Observations::default()
    };
    let costs = Profile::from_text("own", &calibrate("z15", &observations).unwrap())
        .unwrap()
        .costs();
    assert_eq!(
        (costs.reallocation + costs.log_read.of(12_000_000_000))
            .as_secs_f64()
            .round(),
        142.0
    );
    assert_eq!(costs.control_storage.room(20_480 << 10, 6.0).entries, 4671);
    for (structure_bytes, entries) in [(Some(20_480 << 10), 99_999), (Some(2 * GIB), 342_684)] {
        let refusal = calibrate(
            "z15",
            &Observations {
                structure_bytes,
                entries,
                ..observations.clone()
            },
        )
        .unwrap_err();
        assert!(refusal.to_string().contains("give its elements"));
    }
}
