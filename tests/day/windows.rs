//! A forecast with windows against the engine throughout.

use plexq::experiment::{
    Compare, Monitor,
    results::{Detail, FlowResult, RunResult},
};
use proptest::prelude::*;

use crate::{
    random::{config, scenarios},
    support::{assert_near, compare, run, scenario, z16},
};

const FAILURES: &[&str] = &[
    "structures",
    "facility:CF1",
    "structure:R1",
    "member:MQ01",
    "admin",
    "power",
    "",
];

/// Ten million messages, of which a night's are on the queue when it fails.
const NIGHT: &str = "
run = { duration = '8h', backup_every = '1h' }
events = [{ at = '270m', fail = 'structures' }]
layouts.today = { structures.APP1 = { recover = true, size = '64GiB' }, queues = { OUT.cfstruct = 'APP1', IN.cfstruct = 'APP1' } }
[flows.night]
queue = 'OUT'
persistent = true
producers = 8
rate = { every = '4h', values = [700, 0] }
[flows.online]
queue = 'IN'
rate = 1
arrivals = 'steady'
servers = 1
";

fn is_balanced(flow: &FlowResult) -> bool {
    flow.put + flow.duplicated
        == flow.consumed + flow.remaining + flow.expired + flow.poisoned + flow.lost
}

/// What differs by more than 5%. A count may also differ by what chance gives so few messages.
fn differences(text: &str, full: &RunResult, windows: &RunResult) -> Vec<String> {
    let mut found = Vec::new();
    let mut check = |what: String, full: Option<f64>, windows: Option<f64>, slack: f64| {
        let agree = match (full, windows) {
            (Some(full), Some(windows)) => {
                (full - windows).abs() <= 0.05 * full.max(windows) + slack
            }
            _ => full == windows,
        };
        if !agree {
            found.push(format!(
                "{what}: {full:?} in full, {windows:?} with windows"
            ));
        }
    };
    check(
        "log".to_owned(),
        Some(full.log_bytes_written as f64),
        Some(windows.log_bytes_written as f64),
        1e4,
    );
    for (place, (one, other)) in full.flows.iter().zip(&windows.flows).enumerate() {
        let name = &one.name;
        check(
            format!("outage of {name}"),
            one.outage_s,
            other.outage_s,
            0.01,
        );
        check(
            format!("catching up of {name}"),
            one.caught_up_s,
            other.caught_up_s,
            0.3,
        );
        let counts = |run: &RunResult| {
            let flow = &run.flows[place];
            // How often a server tries the same put again turns on microseconds, so each message counts once.
            let is_fed = text.contains(&format!("next = '{name}'"));
            let repeats = if is_fed {
                run.flows[place - 1].redelivered
            } else {
                0
            };
            let refused = flow.rejected.values().sum::<u64>().saturating_sub(repeats);
            [
                ("peak", flow.peak_depth),
                ("left", flow.remaining),
                ("refused", refused),
                ("lost", flow.lost),
            ]
        };
        for ((what, full), (_, windows)) in counts(full).into_iter().zip(counts(windows)) {
            check(
                format!("{what} of {name}"),
                Some(full as f64),
                Some(windows as f64),
                10.0 + (one.put as f64).sqrt(),
            );
        }
    }
    found
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn windows_agree_with_every_message_simulated(text in scenarios(FAILURES)) {
        let full = run(&text, &["run.detail=full"]);
        let windows = run(&text, &["run.detail=windows"]);
        prop_assert_eq!((full.detail, windows.detail), (Detail::Full, Detail::Windows));
        prop_assert!(windows.flows.iter().all(is_balanced));
        let found = differences(&text, &full, &windows);
        prop_assert!(found.is_empty(), "{}\n{text}", found.join("\n"));
    }
}

#[test]
fn a_backlog_that_no_window_touches_is_backed_up_and_restored_in_bulk() {
    let night = run(
        NIGHT,
        &[
            "flows.night.rate={ every = '4h', values = [70, 0] }",
            "run.detail=windows",
        ],
    );
    let (flow, recovery) = (&night.flows[0], &night.recoveries[0]);
    assert_near(flow.put as f64, 70.0 * 14_400.0, 0.005);
    assert_eq!(
        [flow.remaining, flow.restored, recovery.messages_restored],
        [flow.put; 3]
    );
    assert_near(
        recovery.backup_bytes_read as f64,
        flow.put as f64 * (1024.0 + 500.0),
        0.01,
    );
    assert!(night.simulated < flow.put / 4, "{}", night.simulated);
}

#[test]
fn a_run_is_simulated_throughout_only_where_that_is_quick() {
    let short = run(NIGHT, &["run.duration=2s", "events=[]"]);
    assert_eq!(
        (short.detail, short.simulated),
        (Detail::Full, short.flows[0].put + short.flows[1].put)
    );
    let long = run(NIGHT, &[]);
    assert_eq!(long.detail, Detail::Windows);
    assert!(
        long.simulated > 0 && long.simulated < long.flows[0].put / 30,
        "{}",
        long.simulated
    );
    assert!(
        long.windows_s
            .iter()
            .any(|&[from, until]| from <= 16_200.0 && 16_200.0 < until)
    );
    assert_near(
        long.flows[1].rejected.values().sum::<u64>() as f64,
        long.flows[1].outage_s.unwrap(),
        0.02,
    );
}

#[test]
fn a_run_that_the_machine_cannot_hold_is_refused_with_the_flag_that_fits_it() {
    let load = [
        "flows.night.rate=6000",
        "flows.night.producers=1000",
        "flows.night.batch=500",
        "run.duration=7d",
    ];
    let room = ["layouts.today.structures.APP1.size=1TiB", "run.detail=full"];
    let huge = scenario(NIGHT, &[&load[..], &room].concat());
    let monitor = Monitor::default().on_progress(|_| panic!("it has started"));
    let refusal = Compare::new(&huge)
        .monitor(monitor)
        .model(&z16())
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("--detail windows"), "{refusal}");
}

#[test]
fn a_producer_that_cannot_keep_up_is_said_to_fall_behind() {
    let text = "group.members = 1\nrun.duration = '3s'\n\
                flows.feed = { queue = 'IN', persistent = true, rate = 6000, arrivals = 'steady', producers = 1 }\n\
                layouts.today = { structures.APP1.recover = true, queues.IN.cfstruct = 'APP1' }";
    for detail in ["run.detail=full", "run.detail=windows"] {
        let notes = compare(text, &[detail]).notes.join("\n");
        assert!(
            notes.contains("feed") && notes.contains("behind") && notes.contains("producers"),
            "{notes}"
        );
        assert_eq!(
            compare(text, &[detail, "flows.feed.rate=500"]).notes,
            [""; 0]
        );
    }
}

#[test]
fn a_queue_that_is_draining_at_the_end_is_not_called_overloaded() {
    let text = "run.duration = '60s'\n\
                flows.a = { queue = 'IN', rate = { every = '30s', values = [100, 10] }, servers = 1, service = '25ms' }\n\
                layouts.today = { structures.APP1.recover = true, queues.IN.cfstruct = 'APP1' }";
    for detail in ["run.detail=full", "run.detail=windows"] {
        let draining = compare(text, &[detail]).notes.join("\n");
        assert!(
            draining.contains("draining") && !draining.contains("overloaded"),
            "{draining}"
        );
        let growing = compare(text, &[detail, "flows.a.rate=100"])
            .notes
            .join("\n");
        assert!(
            growing.contains("overloaded") && !growing.contains("draining"),
            "{growing}"
        );
    }
}

#[test]
fn a_backup_that_starts_as_servers_do_takes_its_usual_time() {
    let text = "run = { duration = '3h', backup_every = '30m', detail = 'windows' }\n\
                layouts.today = { structures.APP1 = { recover = true, size = '8GiB' }, queues.IN.cfstruct = 'APP1' }\n\
                [flows.a]\nqueue = 'IN'\npersistent = true\nbacklog = 1000000\nservice = '250ms'\n\
                servers = { every = '1h', values = [0, 1, 1] }";
    let timeline = run(text, &[]).timeline;
    let times = |id: &str| {
        Vec::from_iter(
            timeline
                .iter()
                .filter(|one| one.id.as_deref() == Some(id))
                .map(|one| one.at_s),
        )
    };
    let took = Vec::from_iter(
        times("CSQE120I")
            .iter()
            .zip(times("CSQE121I"))
            .map(|(began, ended)| ended - began),
    );
    assert_near(took[1], took[0], 0.1);
}

#[test]
fn failed_messages_that_amounts_cannot_follow_are_simulated() {
    let text = "run.duration = '60s'\n\
                flows.a = { queue = 'IN', rate = 30, servers = 2, fails = 0.5, poison = 0.05 }\n\
                flows.b = { queue = 'BACK', rate = 1 }\n\
                [layouts.today]\nstructures.APP1.recover = true\n\
                queues = { WAIT.cfstruct = 'APP1', BACK.cfstruct = 'APP1', IN.cfstruct = 'APP1' }";
    let policy = "layouts.today.queues.IN.retry={ attempts = 3, delay = '8s', error_queue = 'WAIT', poison_queue = 'BACK' }";
    for setting in [
        "layouts.today.queues.WAIT.maxdepth=50",
        "layouts.today.queues.BACK.maxdepth=100",
        "flows.b.servers=1",
        "flows.a.expiry=12s",
    ] {
        let [full, windows] = ["run.detail=full", "run.detail=windows"]
            .map(|detail| run(text, &[policy, setting, detail]));
        assert_eq!(differences(text, &full, &windows), [""; 0], "{setting}");
        assert!(
            full.flows[0].poisoned.abs_diff(windows.flows[0].poisoned) <= 20,
            "{setting}"
        );
    }
}

#[test]
fn requests_to_the_facility_are_the_same_at_either_detail() {
    let text = include_str!("../../structures/chain.toml");
    for maxdepth in [
        "layouts.*.queues.*.maxdepth=999999",
        "layouts.*.queues.*.maxdepth=5",
    ] {
        let full = run(text, &["run.detail=full", maxdepth]).requests;
        let windows = run(text, &["run.detail=windows", maxdepth]).requests;
        assert!(full.keys().eq(["CSQ_ADMIN", "ORDERS"]));
        for (structure, counted) in full {
            let forecast = windows[&structure];
            let is_near = |found: u64, expected: u64| found.abs_diff(expected) <= expected / 20;
            assert!(
                is_near(forecast.single_entry, counted.single_entry),
                "{forecast:?} for {counted:?}"
            );
            assert!(
                is_near(forecast.multiple_entry, counted.multiple_entry),
                "{forecast:?} for {counted:?}"
            );
        }
    }
}
