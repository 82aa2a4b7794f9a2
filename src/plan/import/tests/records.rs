//! How the records are read and counted.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{sheets::*, *};
use crate::model::definition::ConnectivityLoss;

/// Whether each flow is persistent, its highest rate and its size.
pub(super) fn flows(imported: &Imported) -> Vec<(bool, f64, u32)> {
    let mut flows = plan(imported).flows;
    flows.sort_by_key(|flow| (flow.queue.clone(), !flow.persistent));
    flows
        .iter()
        .map(|flow| (flow.persistent, flow.rate.highest(), flow.size.largest()))
        .collect()
}

fn other_log(imported: &Imported) -> Vec<f64> {
    plan(imported)
        .group
        .other_log
        .iter()
        .map(|rates| rates.highest())
        .collect()
}

#[test]
fn each_interval_gives_its_rates_and_the_log_that_is_left_is_other_work() {
    let log = sheet(
        "Interval_Duration,Log_CI,Active_Log_CI",
        &[
            ("10:00:00", "MQ01", "QSGA", "1800,9,90000".into()),
            ("10:30:00", "MQ01", "QSGA", "1800,9,180000".into()),
        ],
    );
    let imported = by_default(&[two_members(), MQSC.to_owned(), log]);
    let plan = plan(&imported);
    let by_half_hour = |curve: &Curve<f64>| [0, 30].map(|minute| curve.at(minutes(minute)));
    assert_eq!(by_half_hour(&plan.flows[0].rate), [20.0, 90.0]);
    assert_eq!(by_half_hour(&plan.flows[1].rate), [0.0, 30.0]);
    // 204,800 less 10 messages of 2,330 bytes, and 409,600 less 50.
    assert_eq!(
        by_half_hour(&plan.group.other_log[0]),
        [182_000.0, 293_000.0]
    );
    assert_eq!(plan.group.other_log[1].highest(), 0.0);
    assert_notes(&imported, "nothing else is logged by MQ02.");
    assert_eq!(plan.run.starts.unwrap().to_string(), "2026-05-21T09:30:00");
    assert_eq!(
        [plan.run.duration, plan.run.sample_every],
        [minutes(60), minutes(30)]
    );
    assert_eq!(&*plan.group.name, "QSGA");
    assert_eq!(&*plan.layout.queues["PAY.IN"].descr, "It's \"ours\"");
    assert!(imported.scenario.contains(
        "# Mixed persistence: PAY.IN had 198000 persistent and 54000 non-persistent puts."
    ));
    assert_eq!(
        flows(&on_average(&[two_members()])),
        [(true, 55.0, 1000), (false, 15.0, 1000)]
    );
}

#[test]
fn statistics_with_fewer_columns_give_what_they_have() {
    let import = |columns: &str, values: &str, mqsc: &str| {
        let columns = format!("Interval_Duration,Queue,Queue_Disp,{columns}");
        let row = (
            "10:00:00",
            "MQ01",
            "QSGA",
            format!("100,PAY.IN,SHARED,{values}"),
        );
        by_default(&[sheet(&columns, &[row]), mqsc.to_owned()])
    };
    let mixed = [(true, 3.0, 700), (false, 9.0, 700)];
    for (columns, values) in [
        (
            "Put,Put1,Put_P,Put1_P,Put_Bytes,Put1_Bytes,Get",
            "1000,200,200,100,800000,40000,1200",
        ),
        (
            "Put,Put_NP,Put_Bytes,Put_Bytes_NP,Get_P,Get_NP",
            "1200,900,840000,630000,900,300",
        ),
        ("Put_P,Put_NP,Msg_Length_Ave", "300,900,700"),
    ] {
        let imported = import(columns, values, MQSC);
        assert_eq!(flows(&imported), mixed, "{columns}");
        assert!(
            plan(&imported)
                .flows
                .iter()
                .all(|flow| flow.servers.highest() == 1),
            "{columns}"
        );
    }
    for (attribute, persistent) in [("DEFPSIST(YES)", true), ("DEFPSIST(NO)", false)] {
        let imported = import(
            "Put,Get",
            "1200,1200",
            &MQSC.replace("SHARE ", &format!("SHARE {attribute} ")),
        );
        assert_eq!(flows(&imported), [(persistent, 12.0, 1024)]);
        assert_notes(&imported, "no columns for the puts' persistence");
        assert_notes(&imported, "no columns for the bytes put");
    }
    let only_depth = import("Current_Depth", "5000", MQSC);
    assert_eq!(plan(&only_depth).flows[0].backlog, 5000);
    assert_notes(&only_depth, "it gives only depths");
}

#[test]
fn accounting_gives_what_the_statistics_have_no_columns_for() {
    let statistics = |columns: &str, values: &str| {
        let row = (
            "10:00:00",
            "MQ01",
            "QSGA",
            format!("1800,PAY.IN,SHARED,{values}"),
        );
        sheet(
            &format!("Interval_Duration,Queue,Queue_Disp,{columns}"),
            &[row],
        )
    };
    let [queues, tasks] = task("10:00:00", "MQ01", "PAY.IN", 18_000);
    let depths = by_default(&[
        statistics("Current_Depth", "7000"),
        queues.clone(),
        tasks.clone(),
    ]);
    assert_eq!(flows(&depths), [(true, 10.0, 500)]);
    assert_eq!(plan(&depths).flows[0].backlog, 7000);
    let totals = by_default(&[
        statistics("Put,Get", "36000,36000"),
        queues,
        tasks,
        MQSC.to_owned(),
    ]);
    assert_eq!(flows(&totals), [(true, 20.0, 1024)]);
}

#[test]
fn a_sheet_saved_again_gives_the_same_scenario() {
    let clean = two_members();
    let resaved = clean
        .replace(",000000", ".000000")
        .replace(',', ";")
        .replace("2026/05/21", "21.05.2026")
        .replace(";\n", "\r\n");
    let utf_16: Vec<_> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let titled = format!(
        "Queue statistics, May\n\n{}\n,,,\n{clean}",
        clean
            .to_lowercase()
            .replace("pay.in", "PAY.IN")
            .replace("app1", "APP1")
    );
    let expected = run(&[&clean], None, &ImportOptions::default()).unwrap();
    for variant in [
        resaved.into_bytes(),
        utf_16,
        titled.into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(
            plan(&run(&[variant], None, &ImportOptions::default()).unwrap()),
            plan(&expected)
        );
    }
}

#[test]
fn tasks_of_any_length_add_up_on_the_clock() {
    let long = [
        ("10:00:00", "A1", 1800, "Shared", 1800, 1800),
        ("10:30:00", "A1", 1800, "Shared", 36_000, 36_000),
    ];
    let short = [
        ("10:10:00", "B1", 0, "Shared", 900, 0),
        ("10:20:00", "B2", 1, "Shared", 900, 0),
        ("10:21:00", "B3", 1, "QMgr", 1800, 0),
    ];
    let files = accounting(&[&long[..], &short].concat());
    let imported = run(&files, None, &ImportOptions::default()).unwrap();
    assert_eq!(flows(&imported), [(true, 20.0, 500), (false, 1.0, 500)]);
    assert!(
        imported
            .notes
            .iter()
            .any(|note| note.starts_with("Assumed: the data does not name the group"))
    );

    let as_shared = ImportOptions {
        as_shared: true,
        ..ImportOptions::default()
    };
    assert_eq!(flows(&run(&files, None, &as_shared).unwrap())[1].1, 2.0);
    assert_eq!(
        flows(
            &run(
                &accounting(&[("10:00:05", "C1", 10, "QMgr", 1000, 0)]),
                None,
                &as_shared
            )
            .unwrap()
        ),
        [(false, 100.0, 500)]
    );
}

#[test]
fn groups_are_kept_apart() {
    let files = [queue_statistics(&[
        ("10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 1800),
        ("10:00:00", "MQ01", "QSGB", "PAY.IN", 3600, 0),
    ])];
    let error = run(&files, None, &ImportOptions::default())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("QSGA (MQ01); QSGB (MQ01)") && error.contains("--group"),
        "{error}"
    );
    let imported = run(&files, Some("QSGB"), &ImportOptions::default()).unwrap();
    assert_eq!(
        (
            flows(&imported),
            plan(&imported).layout.structures["APP1"].recover
        ),
        (vec![(false, 2.0, 1000)], false)
    );
}

#[test]
fn data_with_no_usable_traffic_is_said_to_be_so() {
    let [private, tasks] = accounting(&[("10:00:00", "A1", 1800, "QMgr", 7, 0)]);
    let [shared, _] = accounting(&[("10:00:00", "A1", 1800, "Shared", 7, 0)]);
    let no_header = two_members().split_once('\n').unwrap().1.to_owned();
    let ragged = two_members().replacen("QSG,", "", 1);
    for (files, expected) in [
        (
            vec![private, tasks],
            "the 7 puts were all to private queues; --as-shared",
        ),
        (vec![shared], "add SMF-WTAS.csv, or state --interval"),
        (vec![queue_statistics(&[])], "a header and no rows"),
        (
            vec![sheet(
                "Put_0_99",
                &[("10:00:00", "MQ01", "QSGA", "5".into())],
            )],
            "add SMF-WQ.csv with SMF-WTAS.csv, or SMF-QQST.csv",
        ),
        (vec![no_header], "no header row"),
        (
            vec![ragged],
            "this row is ragged: it has 22 values under 21 column names",
        ),
        (
            vec![two_members().replace("2026/05/21", "05/06/2026")],
            "--date-order",
        ),
        (
            vec!["\0\u{12}\0\0^s".to_owned()],
            "convert it with mq-smf-csv",
        ),
    ] {
        let error = run(&files, None, &ImportOptions::default())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
    let definitions_only = run(&[MQSC], None, &ImportOptions::default()).unwrap();
    assert!(
        flows(&definitions_only).is_empty()
            && definitions_only.scenario.contains("no usable traffic")
    );
}

#[test]
fn a_bad_cell_is_blamed_on_its_line_whatever_ends_the_lines() {
    for ending in ["\n", "\r\n"] {
        let text = format!("A title\n{}", two_members().replace(",72000,", ",lots,"))
            .replace('\n', ending);
        let Err(ImportError::Input(InputError::Invalid(faults))) =
            run(&[text], None, &ImportOptions::default())
        else {
            panic!()
        };
        assert_eq!(
            faults.iter().map(|fault| fault.line()).collect::<Vec<_>>(),
            [6]
        );
    }
}

#[test]
fn members_counts_are_spread_over_the_groups_time_and_not_their_own() {
    let steady = queue_statistics(&[("10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 18_000)]);
    let brief = queue_statistics(&[("10:00:00", "MQ02", "QSGA", "PAY.IN", 0, 900)]);
    for seconds in [",2,", ",0,"] {
        let imported = by_default(&[steady.clone(), brief.replace(",1800,", seconds)]);
        assert_eq!(flows(&imported), [(true, 10.5, 1000)]);
        assert_notes(&imported, "does not cover: MQ02.");
    }

    let moved = queue_statistics(&[("10:30:00", "MQ02", "QSGA", "PAY.IN", 0, 18_000)]);
    let logged = |time, member| (time, member, "QSGA", "1800,180000".to_owned());
    let log = sheet(
        "Interval_Duration,Active_Log_CI",
        &[logged("10:00:00", "MQ01"), logged("10:30:00", "MQ02")],
    );
    let imported = on_average(&[steady.clone(), moved, log]);
    assert_eq!(flows(&imported), [(true, 10.0, 1000)]);
    assert_eq!(
        other_log(&imported),
        [193_200.0; 2],
        "204,800 less 5 messages of 2,330 bytes"
    );

    // An interval's queues fill several records, written moments apart. Hours with no data are not quiet hours.
    let spilled = steady
        .replace("PAY.IN", "PAY.UP")
        .replace(",000000", ",010000");
    let rates = flows(&on_average(&[
        steady.clone(),
        spilled,
        steady.replace("10:00:00", "15:00:00"),
    ]));
    assert_eq!(
        rates.iter().map(|flow| flow.1.round()).collect::<Vec<_>>(),
        [10.0, 5.0]
    );
}

#[test]
fn a_kind_of_message_seen_only_outside_the_stretch_keeps_a_flow() {
    let files = [queue_statistics(&[
        ("10:00:00", "MQ01", "QSGA", "MIX", 180_000, 0),
        ("10:30:00", "MQ01", "QSGA", "MIX", 0, 36),
        ("10:30:00", "MQ01", "QSGA", "NIGHT", 0, 9000),
    ])];
    let imported = run(&files, None, &between("09:30", "10:00")).unwrap();
    assert_eq!(
        flows(&imported),
        [(true, 0.01, 1000), (false, 100.0, 1000), (true, 0.1, 1000)]
    );
    assert_notes(&imported, "or less, on MIX, NIGHT.");
}

#[test]
fn a_deep_queue_with_no_puts_is_a_backlog() {
    let stuck = queue_statistics(&[("10:30:00", "MQ01", "QSGA", "ARCHIVE", 0, 0)])
        .replace(",40,", ",500000,");
    let imported = by_default(&[two_members(), stuck]);
    assert_eq!(flows(&imported)[0], (true, 0.0, 1024));
    let plan = plan(&imported);
    assert_eq!(flow(&plan, "ARCHIVE-p").backlog, 500_000);
    assert_eq!(flow(&plan, "ARCHIVE-p").servers.highest(), 0);
}

#[test]
fn a_row_with_no_duration_disposition_or_member_is_refused() {
    let log = sheet(
        "Interval_Duration,Active_Log_CI",
        &[("10:00:00", "MQ01", "QSGA", ",5".into())],
    );
    let [tasks, _] = accounting(&[("10:00:00", "A1", 1800, "Sharde", 7, 0)]);
    for (text, remedy) in [
        (
            two_members().replacen(",1800,", ",,", 1),
            "give Interval_Duration",
        ),
        (log, "give Interval_Duration"),
        (
            two_members().replacen("SHARED", "", 1),
            "whether the queue is shared",
        ),
        (tasks, "whether the queue is shared"),
        (
            two_members().replacen("MQ01", "<b>MQ01", 1),
            "the queue manager's name",
        ),
    ] {
        let error = run(&[text], None, &ImportOptions::default())
            .unwrap_err()
            .to_string();
        assert!(error.contains(remedy) && error.contains(":2\n"), "{error}");
    }
}

#[test]
fn a_members_system_queues_stay_private_and_count_as_other_log() {
    let rows = ["PAY.IN", "SYSTEM.CHANNEL.SYNCQ"]
        .map(|queue| ("10:00:00", "MQ01", "QSGA", queue, 0, 18_000));
    let log = sheet(
        "Interval_Duration,Active_Log_CI",
        &[("10:00:00", "MQ01", "QSGA", "1800,180000".into())],
    );
    let as_shared = ImportOptions {
        as_shared: true,
        ..ImportOptions::default()
    };
    let plan = plan(
        &run(
            &[queue_statistics(&rows).replace("SHARED", "PRIVATE"), log],
            None,
            &as_shared,
        )
        .unwrap(),
    );
    assert_eq!(
        plan.layout
            .queues
            .keys()
            .map(|name| &**name)
            .collect::<Vec<_>>(),
        ["PAY.IN"]
    );
    assert_eq!(plan.group.other_log[0].highest(), 409_600.0 - 10.0 * 2330.0);
}

#[test]
fn a_duplexed_structure_is_said_to_outlive_the_failure() {
    for (preflist, outlives) in [("CFA,CFB", true), ("CFA", false)] {
        let policy = format!(
            "STRUCTURE NAME(QSGACSQ_ADMIN) SIZE(99M) PREFLIST(CFA,CFB)\n\
             STRUCTURE NAME(QSGAAPP1) SIZE(1G) DUPLEX(ENABLED) PREFLIST({preflist})"
        );
        let imported = by_default(&[two_members(), MQSC.to_owned(), policy]);
        assert_eq!(
            imported
                .notes
                .iter()
                .any(|note| note.contains("no outage or recovery on APP1")),
            outlives
        );
        assert_eq!(
            imported.scenario.contains("at the worst moment, except"),
            outlives
        );
    }
}

#[test]
fn definitions_that_the_traffic_contradicts_are_said_to_need_editing() {
    let imported = by_default(&[two_members(), MQSC.replace("RECOVER(YES)", "RECOVER(NO)")]);
    assert_notes(&imported, "needs editing before it runs");
    assert_notes(&imported, "every put would get 2048");
}

#[test]
fn members_tolerate_a_loss_of_connectivity_unless_one_is_stated_not_to() {
    let loss = |statements: &str| {
        let imported = by_default(&[two_members(), format!("{MQSC}{statements}")]);
        (
            plan(&imported).layout.qmgr.cfconlos,
            imported.scenario.contains("no ALTER QMGR states CFCONLOS"),
        )
    };
    assert_eq!(loss(""), (ConnectivityLoss::Tolerate, true));
    assert_eq!(
        loss("ALTER QMGR MAXUMSGS(500)"),
        (ConnectivityLoss::Tolerate, true)
    );
    assert_eq!(
        loss("ALTER QMGR CFCONLOS(TOLERATE)"),
        (ConnectivityLoss::Tolerate, false)
    );
    assert_eq!(
        loss("ALTER QMGR CFCONLOS(TERMINATE)\nALTER QMGR CFCONLOS(TOLERATE)"),
        (ConnectivityLoss::Terminate, false)
    );
}

#[test]
fn a_structure_that_needs_an_operator_gets_a_stated_delay() {
    for (attributes, delay) in [
        ("CFLEVEL(5) RECAUTO(YES)", 0),
        ("CFLEVEL(5) RECAUTO(NO)", 5),
        ("CFLEVEL(4)", 5),
    ] {
        let imported = by_default(&[two_members(), MQSC.replace("CFLEVEL(5)", attributes)]);
        assert_eq!(
            plan(&imported).run.operator_delay,
            minutes(delay),
            "{attributes}"
        );
        assert_eq!(
            imported.scenario.contains("Assumed: an operator takes 5m"),
            delay > 0
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_sheets_are_refused_or_give_toml(
        edits in vec((0..4_usize, 0..900_usize, 0..9_usize, select(&["", ",", "\"", "\n", "-1", "0", "99999999999999", "é", "=", "/", "7"][..])), 1..4),
        period in select(&[Period::Peak, Period::Average][..]),
    ) {
        let [queues, tasks] = accounting(&[("10:00:00", "A1", 1800, "Shared", 7, 3), ("10:00:01", "A2", 2, "Shared", 7, 3)]);
        let log = sheet("Interval_Duration,Active_Log_CI", &[("10:00:00", "MQ01", "QSGA", "1800,9000".into())]);
        let mut files = [queues, tasks, two_members().replace("Queue_Depth_High_Water", "Current_Depth"), log].map(String::into_bytes);
        for &(file, at, length, text) in &edits {
            let at = at % files[file].len();
            let end = files[file].len().min(at + length);
            files[file].splice(at..end, text.bytes());
        }
        for files in [&files[..2], &files[2..]] {
            if let Ok(imported) = run(files, None, &ImportOptions { period, ..ImportOptions::default() }) {
                prop_assert!(imported.scenario.parse::<toml::Table>().is_ok(), "{}", imported.scenario);
            }
        }
    }
}
