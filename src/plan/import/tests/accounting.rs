//! How accounting records fill in for statistics.

use super::{records::flows, sheets::*, *};

#[test]
fn accounting_counts_for_the_members_queues_and_times_that_statistics_lack() {
    let statistics = [queue_statistics(&[(
        "10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 18_000,
    )])];
    let same = [&statistics[..], &task("10:00:00", "MQ01", "PAY.IN", 18_000)].concat();
    assert_eq!(flows(&by_default(&same)), [(true, 10.0, 1000)]);
    assert_notes(&by_default(&same), "WQ is not used");

    let others = [
        task("10:00:00", "MQ02", "PAY.IN", 72_000),
        task("10:00:00", "MQ01", "QUOTE", 3600),
    ]
    .concat();
    let imported = by_default(&[same.clone(), others].concat());
    assert_eq!(flows(&imported), [(true, 50.0, 600), (true, 2.0, 500)]);
    assert_notes(
        &imported,
        "QQST does not count: QUOTE on MQ01, PAY.IN on MQ02.",
    );

    let later = [&same[..], &task("10:30:00", "MQ01", "PAY.IN", 54_000)].concat();
    assert_eq!(
        [by_default(&later), on_average(&later)].map(|imported| flows(&imported)[0].1),
        [30.0, 20.0]
    );
}

#[test]
fn a_member_without_task_times_is_named_and_leaves_the_others_their_peak() {
    let [untimed, _] = task("10:00:00", "MQ02", "QUOTE", 7200);
    let files = [
        &task("10:00:00", "MQ01", "PAY.IN", 1800)[..],
        &task("10:30:00", "MQ01", "PAY.IN", 18_000),
        &[untimed],
    ]
    .concat();
    assert_eq!(
        flows(&by_default(&files)),
        [(true, 10.0, 500), (true, 2.0, 500)]
    );
    assert_notes(&by_default(&files), "no WTAS data for MQ02,");
    let stated = ImportOptions {
        interval: Some(Duration::from_secs(1800)),
        ..ImportOptions::default()
    };
    assert_eq!(
        flows(&run(&files, None, &stated).unwrap()),
        [(true, 10.0, 500), (true, 4.0, 500)]
    );
    let week = ImportOptions {
        interval: Some(minutes(7 * 24 * 60)),
        ..ImportOptions::default()
    };
    let sparse = run(&files[4..], None, &week).unwrap();
    assert_eq!(flows(&sparse), [(true, 0.0119, 500)]);
    assert_eq!(plan(&sparse).run.duration, minutes(24 * 60));
    let needless = run(&files[..4], None, &stated).unwrap_err().to_string();
    assert!(
        needless.contains("--interval is for WQ data with no WTAS"),
        "{needless}"
    );
}

#[test]
fn accounting_extracts_count_each_record_once_however_they_are_cut() {
    let rows = [
        ("10:00:00", "A1", 1800, "Shared", 1800, 1800),
        ("10:00:00", "A2", 1800, "Shared", 1800, 1800),
        ("10:10:10", "B1", 0, "Shared", 1800, 1800),
        ("10:10:20", "B2", 0, "Shared", 1800, 1800),
        ("10:10:30", "B3", 0, "Shared", 1800, 1800),
        ("10:30:00", "A1", 1800, "Shared", 9000, 9000),
    ];
    let [whole, tasks] = accounting(&rows);
    for cut in 1..=rows.len() {
        let [early, late] = [&rows[..cut], &rows[cut..]].map(|rows| accounting(rows)[0].clone());
        let joined = format!("{early}{whole}");
        for extracts in [
            vec![&early, &late],
            vec![&early, &whole],
            vec![&whole, &late, &early],
            vec![&joined],
        ] {
            let files: Vec<_> = extracts.into_iter().chain([&tasks]).cloned().collect();
            assert_eq!(
                flows(&on_average(&files)),
                [(true, 5.0, 500)],
                "cut at {cut}"
            );
        }
    }
    assert_notes(
        &by_default(&[whole.clone(), whole, tasks]),
        "18000 repeated puts",
    );
}
