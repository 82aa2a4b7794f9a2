//! The worst moment for a failure, and the outage at every other.

use crate::support::{assert_near, compare, outage, run};

/// Its log is all other work's, so that a day of it is quick.
const DAY: &str = "
group = { members = 2, other_log = { every = '6h', values = ['1MB/s', '2MB/s', '6MB/s', '3MB/s'] } }
run = { starts = '2026-10-30T00:00:00', duration = '24h', backup_every = '30m' }
events = [{ at = 'worst', fail = 'structures' }]
flows.pay = { queue = 'PAY.IN', persistent = true, servers = 2 }
flows.web = { queue = 'WEB.IN', servers = 2 }
[layouts.today]
structures = { KEPT.recover = true, FAST.recover = false }
queues = { 'PAY.IN'.cfstruct = 'KEPT', 'WEB.IN'.cfstruct = 'FAST' }
";
const WINDOWS: &str = "run.detail=windows";

/// Reading both members' logs at the peak, at the z16's rate.
fn read_seconds(logged_s: f64) -> f64 {
    2.0 * 6e6 * logged_s / 106e6
}

#[test]
fn the_worst_moment_is_the_end_of_an_interval_at_the_peak() {
    let day = run(DAY, &[WINDOWS]);
    let at = day.worst_at_s.unwrap();
    assert!((12.5 * 3600.0..=18.01 * 3600.0).contains(&at), "{at}");
    assert_near(day.recoveries[0].phases.read_s, read_seconds(1830.0), 0.01);
}

#[test]
fn the_exposure_is_what_a_failure_at_each_time_would_cause() {
    let day = run(DAY, &[WINDOWS]);
    let exposure = day.exposure.unwrap();
    assert_eq!(Vec::from_iter(exposure.outage_s.keys()), ["PAY", "WEB"]);
    let outages = &exposure.outage_s["PAY"];
    assert_near(
        outages.iter().flatten().copied().fold(0.0, f64::max),
        day.flows[0].outage_s.unwrap(),
        0.01,
    );
    for place in [1, 3, 6].map(|sevenths| outages.len() * sevenths / 7) {
        // Just before, since a backup may become usable at that very moment.
        let event = format!(
            "events=[{{ at = '{}ms', fail = 'structures' }}]",
            (exposure.at_s[place] * 1e3) as u64
        );
        let then = run(DAY, &[WINDOWS, &event]);
        assert_near(
            outages[place].unwrap(),
            then.flows[0].outage_s.unwrap(),
            0.02,
        );
        assert_near(
            exposure.outage_s["WEB"][place].unwrap(),
            then.flows[1].outage_s.unwrap(),
            0.02,
        );
    }
}

#[test]
fn backing_up_three_times_as_often_reads_a_third_of_the_log() {
    let aged = "run.since_backup=30m";
    let often = outage(DAY, &[WINDOWS, aged, "run.backup_every=10m"]);
    assert_near(often / outage(DAY, &[WINDOWS, aged]), 630.0 / 1830.0, 0.03);
}

#[test]
fn log_from_before_the_run_never_adds_to_a_whole_interval() {
    let steady = [WINDOWS, "group.other_log=6MB/s", "run.duration=70m"];
    for since_backup in ["0s", "10m", "30m", "5h"] {
        let aged = format!("run.since_backup={since_backup}");
        let read = run(DAY, &[&steady[..], &[&aged]].concat()).recoveries[0]
            .phases
            .read_s;
        assert_near(read, read_seconds(1830.0), 0.01);
    }
}

#[test]
fn a_deep_queue_at_night_makes_the_worst_moment() {
    let deep = [
        "flows.pay.backlog=400000",
        "flows.pay.size=50KiB",
        "layouts.today.structures.KEPT.size=64GiB",
    ];
    let served = "flows.pay.servers={ every = '3h', values = [0, 2] }";
    let at = run(DAY, &[&deep[..], &[WINDOWS, served]].concat())
        .worst_at_s
        .unwrap();
    assert!(at <= 3.1 * 3600.0, "{at}");
}

#[test]
fn a_recovery_that_waits_for_its_operator_reads_the_backups_taken_meanwhile() {
    let text = "run = { duration = '2h', backup_every = '30m', operator_delay = '5m', detail = 'windows' }\n\
                flows.audit = { queue = 'AUDIT', persistent = true, servers = 3 }\n\
                flows.deep = { queue = 'DEEP', persistent = true, backlog = 1000000 }\n\
                [layouts.today]\nqueues = { AUDIT.cfstruct = 'BY', DEEP.cfstruct = 'DEEP' }\n\
                structures = { BY = { recover = true, recauto = false }, DEEP = { recover = true, size = '8GiB' } }";
    let failing_at = |at: &str| {
        outage(
            text,
            &[&format!("events=[{{ at = '{at}', fail = 'structures' }}]")],
        )
    };
    let worst = failing_at("worst");
    for at in (3300..3620).step_by(40) {
        assert!(failing_at(&format!("{at}s")) <= worst * 1.005, "at {at} s");
    }
}

#[test]
fn a_member_kept_for_backups_stays_unused_when_another_fails() {
    let events =
        "events=[{ at = '1s', fail = 'member:MQ02' }, { at = '20s', fail = 'structures' }]";
    let logs = "group.other_log={ '*' = '0B/s', MQ03 = '50MB/s' }";
    for detail in ["run.detail=full", WINDOWS] {
        let group = [
            "group.members=3",
            "run.backup_member=MQ03",
            "flows.pay.rate=20",
        ];
        let run = run(
            DAY,
            &[&group[..], &[events, logs, detail, "run.duration=30s"]].concat(),
        );
        assert!(
            run.recoveries[0].log_bytes_read < 5_000_000,
            "{detail}: {:?}",
            run.recoveries[0]
        );
    }
}

#[test]
fn the_worst_moment_allows_for_a_later_restart() {
    let failing_at = |at: &str| {
        let events = format!(
            "events=[{{ at = '{at}', fail = 'member:MQ01' }}, {{ at = '12m', restart = 'member:MQ01' }}]"
        );
        run(
            DAY,
            &[WINDOWS, "group.members=1", "run.duration=20m", &events],
        )
    };
    let early = failing_at("5m");
    let exposure = early.exposure.unwrap();
    let then = exposure.at_s.iter().position(|&at| at == 300.0).unwrap();
    assert_near(
        exposure.outage_s["PAY"][then].unwrap(),
        early.flows[0].outage_s.unwrap(),
        0.01,
    );
    assert_eq!(failing_at("worst").flows[0].outage_s, None);
}

#[test]
fn a_target_that_another_moment_would_miss_is_named() {
    let text = "run = { duration = '4h', backup_every = '30m', detail = 'windows' }\n\
                group.other_log = { every = '2h', values = ['0B/s', '650KB/s'] }\n\
                events = [{ at = 'worst', fail = 'structures' }]\n\
                flows.late = { queue = 'LATE', persistent = true, servers = 3, outage_target = '1s' }\n\
                [flows.early]\nqueue = 'EARLY'\npersistent = true\nbacklog = 1000000\noutage_target = '37s'\n\
                servers = { every = '1h', values = [0, 1] }\n\
                [layouts.today]\nqueues = { LATE.cfstruct = 'LATE', EARLY.cfstruct = 'EARLY' }\n\
                structures = { LATE = { recover = true, recauto = false }, EARLY = { recover = true, size = '8GiB' } }";
    let comparison = compare(text, &["run.operator_delay=2s"]);
    let notes = comparison.notes.join("\n");
    assert!(
        notes.contains("would MISS the outage target of early"),
        "{notes}"
    );
    assert!(
        comparison
            .findings()
            .iter()
            .any(|finding| finding.flow == "early")
    );
}

#[test]
fn nothing_is_logged_while_the_power_is_off() {
    let run = run(
        DAY,
        &[
            WINDOWS,
            "events.0.fail=power",
            "run.backup_every=1m",
            "run.duration=5m",
            "group.other_log=20MB/s",
        ],
    );
    let longest = run.exposure.unwrap().outage_s["PAY"]
        .iter()
        .flatten()
        .copied()
        .fold(0.0, f64::max);
    assert_near(longest, run.flows[0].outage_s.unwrap(), 0.01);
}
