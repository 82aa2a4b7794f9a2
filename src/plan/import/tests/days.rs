//! Whole days of an invented group, whose true figures are known.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::{
    site::{Site, *},
    *,
};
use crate::scenario::plan::When;

/// A queue's depth at each sample, if each server takes its service time and what a z16 takes for its get.
fn modelled_depths(plan: &Plan, queue: &str) -> Vec<f64> {
    let flows: Vec<_> = plan
        .flows
        .iter()
        .filter(|flow| &*flow.queue == queue)
        .collect();
    let cycle = |flow: &Flow| {
        flow.service.mean().as_secs_f64() + if flow.persistent { 0.0003 } else { 0.0 }
    };
    let step = plan.run.sample_every;
    let mut depths = vec![flows.iter().map(|flow| flow.backlog as f64).sum::<f64>()];
    for number in 0..(plan.run.duration.as_secs() / step.as_secs()) as u32 {
        let net = |flow: &&Flow| {
            flow.rate.at(step * number)
                - f64::from(flow.servers.at(step * number)) / cycle(flow).max(1e-5)
        };
        depths.push(
            (depths[number as usize] + flows.iter().map(net).sum::<f64>() * step.as_secs_f64())
                .max(0.0),
        );
    }
    depths
}

/// As a share of the true peak.
fn depth_error(plan: &Plan, queue: &str, truth: &[f64]) -> f64 {
    let modelled = modelled_depths(plan, queue);
    assert_eq!(modelled.len(), truth.len());
    let errors = modelled
        .iter()
        .zip(truth)
        .map(|(modelled, truth)| (modelled - truth).abs());
    grid::highest(errors) / grid::highest(truth.iter().copied())
}

fn puts(plan: &Plan, flow: &Flow) -> f64 {
    (0..plan.run.duration.as_secs() / 60)
        .map(|minute| flow.rate.at(minutes(minute)) * 60.0)
        .sum()
}

#[track_caller]
fn assert_other_log_is_level(plan: &Plan, tolerance: f64) {
    for (member, rates) in plan.group.members.iter().zip(&plan.group.other_log) {
        for minute in (0..plan.run.duration.as_secs() / 60).step_by(5) {
            let rate = rates.at(minutes(minute));
            assert!(
                (rate / OTHER_LOG - 1.0).abs() <= tolerance,
                "{member} logs {rate} at minute {minute}"
            );
        }
    }
}

#[test]
fn a_day_keeps_its_puts_its_depths_and_its_other_log() {
    for jitter_ms in [0, 900] {
        let data = Site {
            jitter_ms,
            ..ordinary_day()
        }
        .data();
        let imported = by_default(&data.files);
        let plan = plan(&imported);
        assert_eq!(plan.run.starts.unwrap().to_string(), "2026-03-02T00:00:00");
        assert_eq!(
            [plan.run.duration, plan.run.sample_every],
            [minutes(24 * 60), minutes(15)]
        );
        assert_eq!(
            plan.events.iter().map(|event| event.at).collect::<Vec<_>>(),
            [When::Worst]
        );

        let orders = ["ORDER.IN-p", "ORDER.IN-np"].map(|name| flow(&plan, name));
        let true_puts = (30.0 * 24.0 + 270.0 * 6.0) * 3600.0;
        assert!((puts(&plan, orders[0]) / true_puts - 0.2).abs() < 0.001);
        assert!((puts(&plan, orders[1]) / true_puts - 0.8).abs() < 0.001);
        assert!(
            orders
                .iter()
                .all(|flow| flow.servers == Curve::constant(1) && flow.service.mean().is_zero())
        );
        assert!(
            imported
                .scenario
                .contains("every = \"1h\", values = [\n  24, 24,"),
            "{}",
            imported.scenario
        );

        assert!(depth_error(&plan, "INVOICE.OUT", &data.depths[1]) < 0.002);
        assert_eq!(flow(&plan, "INVOICE.OUT-p").peak_depth, 1_350_000);
        assert_eq!(depth_error(&plan, "ORDER.PARKED", &data.depths[2]), 0.0);
        assert_other_log_is_level(&plan, 0.01);
    }
}

#[test]
fn the_backups_interval_and_member_are_read_from_the_log() {
    for (interval_s, every) in [
        (900, 30),
        (900, 60),
        (1800, 30),
        (1800, 15),
        (3600, 30),
        (900, 10),
        (300, 120),
    ] {
        let site = Site {
            interval_s,
            intervals: 86_400 / interval_s,
            backups: Some((2, every)),
            ..ordinary_day()
        };
        let plan = plan(&by_default(&site.data().files));
        assert_eq!(
            plan.run.backup_every,
            Some(minutes(every as u64)),
            "in intervals of {interval_s} s"
        );
        assert_eq!(
            plan.group
                .members
                .iter()
                .map(|name| &**name)
                .collect::<Vec<_>>(),
            ["QM3", "QM1", "QM2"]
        );
        assert_eq!(plan.run.backup_member, None);
        let hours = (0..24).map(|hour| plan.group.other_log[0].at(minutes(60 * hour)));
        let mean = hours.sum::<f64>() / 24.0;
        assert!(
            (mean / OTHER_LOG - 1.0).abs() < 0.1,
            "{mean} with backups every {every} in {interval_s} s"
        );
    }
    let kept = plan(&by_default(
        &Site {
            backups: Some((2, 30)),
            working: 2,
            ..ordinary_day()
        }
        .data()
        .files,
    ));
    assert_eq!(
        kept.run
            .backup_member
            .map(|member| &*kept.group.members[member]),
        Some("QM3")
    );
}

#[test]
fn a_short_stretch_takes_its_backups_from_the_day_around_it() {
    let data = Site {
        backups: Some((2, 120)),
        ..ordinary_day()
    }
    .data();
    let plan = plan(&run(&data.files, None, &between("11:00", "13:00")).unwrap());
    assert_eq!(plan.run.backup_every, Some(minutes(120)));
    assert_eq!(&*plan.group.members[0], "QM3");
}

#[test]
fn a_stretch_that_runs_past_the_data_is_said_to_be_shorter() {
    let data = week().data();
    let is_noted = |to| {
        let notes = run(&data.files, None, &between("2026-03-08", to))
            .unwrap()
            .notes;
        notes.iter().any(|note| note.contains("covers only part"))
    };
    assert!(is_noted("2026-03-10"));
    assert!(!is_noted("2026-03-09"));
}

#[test]
fn backups_that_the_log_does_not_show_are_assumed_and_not_counted_twice() {
    let unseen = by_default(
        &Site {
            backups: None,
            ..ordinary_day()
        }
        .data()
        .files,
    );
    assert_notes(&unseen, "The data does not show them");
    assert_other_log_is_level(&plan(&unseen), 0.01);

    let archive = Queue {
        backlog: 900_000.0,
        ..Queue::new("ARCHIVE", |_| 1.0, |_| 0.0)
    };
    let site = Site {
        interval_s: 1800,
        intervals: 4,
        backups: Some((1, 30)),
        ..with_queue(archive)
    };
    let steady = by_default(&site.data().files);
    assert_notes(&steady, "on QM2, whose log has room for them");
    assert_other_log_is_level(&plan(&steady), 0.03);
}

#[test]
fn a_standing_depth_stays_while_messages_pass_through() {
    let rate = |hour: f64| 20.0 + 4.0 * (hour.floor() % 5.0);
    let data = with_queue(Queue {
        backlog: 60_000.0,
        ..Queue::new("SLOW", rate, rate)
    })
    .data();
    let plan = plan(&by_default(&data.files));
    assert_eq!(plan.flows[0].backlog, 60_000);
    assert!(depth_error(&plan, "SLOW", &data.depths[0]) < 0.01);
}

#[test]
fn a_burst_at_one_reading_is_a_peak_and_the_queue_still_keeps_up() {
    let capacity = |hour: f64| if hour == 9.0 { 49.0 } else { 1e9 };
    let plan = plan(&by_default(
        &with_queue(Queue::new("BUSY", |_| 50.0, capacity))
            .data()
            .files,
    ));
    assert_eq!(plan.flows[0].servers, Curve::constant(1));
    assert_eq!(plan.flows[0].peak_depth, 900);
}

#[test]
fn each_flow_of_a_mixed_batch_has_its_share_of_the_servers() {
    let batch = Queue::new("MIX", during(2.0..4.0, 200.0), during(6.0..24.0, 120.0));
    let data = with_queue(Queue {
        persistent_share: 0.25,
        ..batch
    })
    .data();
    let mut plan = plan(&by_default(&data.files));
    assert!(depth_error(&plan, "MIX", &data.depths[0]) < 0.005);
    plan.flows.retain(|flow| flow.persistent);
    let its_part: Vec<_> = data.depths[0].iter().map(|depth| depth / 4.0).collect();
    assert!(depth_error(&plan, "MIX", &its_part) < 0.02);
}

#[test]
fn an_exclusive_queue_drains_through_one_server() {
    let data = ordinary_day().data();
    let mqsc = "DEFINE QLOCAL(INVOICE.OUT) QSGDISP(SHARED) CFSTRUCT(APP0) NOSHARE".to_owned();
    let plan = plan(&by_default(&[&data.files[..], &[mqsc]].concat()));
    assert_eq!(flow(&plan, "INVOICE.OUT-p").servers.highest(), 1);
    assert!(depth_error(&plan, "INVOICE.OUT", &data.depths[1]) < 0.01);
}

#[test]
fn private_copies_add_up_when_they_are_taken_as_shared() {
    let data = with_queue(Queue {
        backlog: 3000.0,
        ..Queue::new("LOCAL", |_| 0.0, |_| 0.0)
    })
    .data();
    let options = ImportOptions {
        as_shared: true,
        ..ImportOptions::default()
    };
    let imported = run(
        &[data.files[0].replace("SHARED", "PRIVATE")],
        None,
        &options,
    )
    .unwrap();
    assert_eq!(plan(&imported).flows[0].backlog, 9000);
}

/// Wednesday's batch is twice the others', and on Thursday a non-persistent queue is deep.
fn week() -> Site {
    let mut site = Site {
        intervals: 7 * 96,
        ..ordinary_day()
    };
    let batch = during(1.0..3.5, 150.0);
    site.queues[1].puts = Box::new(move |hour| {
        batch(hour)
            * if (48.0..72.0).contains(&hour) {
                2.0
            } else {
                1.0
            }
    });
    let burst = |hour: f64| {
        if (80.0..81.0).contains(&hour) {
            900.0
        } else {
            0.0
        }
    };
    site.queues.push(Queue {
        persistent_share: 0.0,
        ..Queue::new("FEED", burst, |_| 600.0)
    });
    site
}

#[test]
fn of_a_week_the_day_that_needs_most_is_played_and_every_days_peak_is_kept() {
    let data = week().data();
    let qest = "Date,Time,QMgr,QSG,Structure_Name,Max_In_Use_Entries,Max_In_Use_Elements\n\
                2026/03/04,04:00:00,QM1,QSGT,APP0,5000,9000000\n2026/03/07,04:00:00,QM2,QSGT,APP0,3000000,7000\n";
    let imported = by_default(&[&data.files[..], &[qest.to_owned()]].concat());
    assert_notes(
        &imported,
        "the day that needs most, 2026-03-04 00:00:00 to 2026-03-05 00:00:00: its half hour from",
    );
    let plan = plan(&imported);
    assert_eq!(plan.run.duration, minutes(24 * 60));
    assert!(depth_error(&plan, "INVOICE.OUT", &data.depths[1][2 * 96..=3 * 96]) < 0.002);
    assert_eq!(flow(&plan, "FEED-np").peak_depth, 1_080_000);
    assert_eq!(
        [plan.peaks["APP0"].entries, plan.peaks["APP0"].elements],
        [3_000_000, 9_000_000]
    );
}

#[test]
fn a_stated_stretch_starts_with_the_depth_of_that_time_and_may_span_days() {
    let data = week().data();
    for (from, to, intervals) in [
        ("2026-03-03T02:30", "09:00", 96 + 10..=96 + 36),
        ("2026/03/03", "2026-03-06 00:00:00", 96..=4 * 96),
        ("2026-03-08T02:00", "", 6 * 96 + 8..=7 * 96),
        ("2026-02-01", "2026-03-02T06:00", 0..=24),
    ] {
        let plan = plan(&run(&data.files, None, &between(from, to)).unwrap());
        assert!(
            depth_error(&plan, "INVOICE.OUT", &data.depths[1][intervals]) < 0.005,
            "{from}"
        );
    }
    for (from, to, problem) in [
        ("2026-03-04", "2026-03-03", "--to must be later than --from"),
        (
            "2026-04-01",
            "",
            "no data between --from and --to; the data runs from 2026-03-02 00:00:00 to 2026-03-09",
        ),
        ("06:00", "07:00", "with their dates"),
    ] {
        let error = run(&data.files, None, &between(from, to))
            .unwrap_err()
            .to_string();
        assert!(error.contains(problem), "{error}");
    }
    for bad in [
        "2026-03-04T06:00Z",
        "2026-03-04T06:00+01:00",
        "2026-02-30",
        "25:00",
        "noon",
        "",
    ] {
        assert!(bad.parse::<ClockTime>().is_err(), "{bad}");
    }
}

#[test]
fn a_stretch_over_thirty_days_is_refused() {
    let site = Site {
        interval_s: 43_200,
        intervals: 64,
        ..with_queue(Queue::new("Q", |_| 1.0, |_| 9.0))
    };
    let error = run(&site.data().files, None, &between("2026-03-02", ""))
        .unwrap_err()
        .to_string();
    assert!(error.contains("at most 30 days"), "{error}");
    assert_eq!(
        plan(&on_average(&site.data().files)).flows[0].rate,
        Curve::constant(1.0)
    );
}

#[test]
fn a_gap_is_named_and_the_depth_after_it_is_still_right() {
    let data = ordinary_day().data();
    let is_kept = |line: &&str| !line.contains("/02,01:") && !line.contains("/02,02:");
    let files = data
        .files
        .each_ref()
        .map(|text| text.lines().filter(is_kept).collect::<Vec<_>>().join("\n"));
    let imported = by_default(&files);
    assert_notes(
        &imported,
        "to those after: 2026-03-02 00:45:00 to 2026-03-02 02:45:00.",
    );
    let plan = plan(&imported);
    assert_eq!(flow(&plan, "ORDER.IN-np").rate.at(minutes(90)), 24.0);
    let depths = modelled_depths(&plan, "INVOICE.OUT");
    assert!(
        (12..=96).all(|end| (depths[end] - data.depths[1][end]).abs() < 7000.0),
        "{depths:?}"
    );
}

#[test]
fn data_shorter_than_the_backup_interval_repeats_until_it_outlasts_two() {
    let site = Site {
        interval_s: 420,
        intervals: 1,
        ..ordinary_day()
    };
    let imported = by_default(&site.data().files);
    assert_eq!(plan(&imported).run.duration, minutes(77));
    assert_notes(&imported, "so its 7m repeat for 1h 17m");
}

#[test]
fn the_most_queues_with_the_roughest_curves_fit_a_scenario_file() {
    let rough = |number: usize| {
        let puts =
            move |hour: f64| ((hour * 4.0) as usize * 7919 + number * 31) as f64 % 97.0 / 3.0;
        let queue = Queue::new(
            &format!("APPLICATION{}.REQUEST.{number:020}", number % 90),
            puts,
            |_| 15.5,
        );
        Queue {
            persistent_share: 0.4,
            ..queue
        }
    };
    let site = Site {
        queues: (0..2060).map(rough).collect(),
        working: 1,
        backups: None,
        ..ordinary_day()
    };
    let imported = by_default(&site.data().files[..1]);
    assert!(imported.scenario.len() < 8 << 20);
    assert_eq!(plan(&imported).flows.len(), 4096);
    assert_notes(&imported, "past the 2,048 busiest");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_day_of_arrivals_and_drains_is_followed_or_said_not_to_be(
        hours in vec((prop_oneof![Just(0.0), 0.0..500.0], prop_oneof![Just(0.0), 0.0..900.0]), 24),
        backlog in prop_oneof![Just(0.0), 0.0..1e6],
        persistent_share in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
    ) {
        let (puts, capacity): (Vec<f64>, Vec<f64>) = hours.into_iter().unzip();
        let queue = Queue::new("Q", move |hour| puts[hour as usize], move |hour| capacity[hour as usize]);
        let data = with_queue(Queue { backlog: f64::round(backlog), persistent_share, ..queue }).data();
        let imported = by_default(&data.files);
        let error = depth_error(&plan(&imported), "Q", &data.depths[0]);
        prop_assert!(error < 0.02 || imported.scenario.contains("may be off by more than 2%"), "{error}");
        prop_assert!(error < 0.05, "{error}");
    }
}
