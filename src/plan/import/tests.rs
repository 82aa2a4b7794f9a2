#![expect(clippy::disallowed_methods, reason = "an import reads real files")]

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::experiment::scenario::plan::Plan;

const COMMON: &str = "Date,Time,LPAR,QMgr,QSG,MQ_Version";
const MQSC: &str = "DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES)\n\
                    DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1) SHARE DESCR('It''s \"ours\"')\n";

/// Rows of the time, member and group, then the columns.
fn sheet(columns: &str, rows: &[(&str, &str, &str, String)]) -> String {
    let row = |(time, member, group, rest): &(&str, &str, &str, String)| {
        format!("\"2026/05/21\",\"{time},000000\",\"LP1\",\"{member}\",{group},=\"940\",{rest},\n")
    };
    format!("{COMMON},{columns},\n{}", rows.iter().map(row).collect::<String>())
}

/// Each row is the time, member, group, queue, and the non-persistent and persistent puts of 1,000 bytes in 1,800 s.
fn queue_statistics(rows: &[(&str, &str, &str, &str, u64, u64)]) -> String {
    let columns = "Interval_Duration,Queue,Queue_Disp,Structure,Record,Queue_Depth_High_Water,Put_NP,Put1_NP,Put_P,Put1_P,\
                   Put_Bytes_NP,Put1_Bytes_NP,Put_Bytes_P,Put1_Bytes_P,Get_P,Get_NP";
    let rest = |queue: &str, transient: u64, kept: u64| {
        format!(
            "1800,\"{queue:<48}\",\"SHARED\",\"APP1        \",\"FULL\",40,{transient},0,0,{kept},{},0,0,{},1,0",
            transient * 1000,
            kept * 1000
        )
    };
    sheet(
        columns,
        &rows
            .iter()
            .map(|&(time, member, group, queue, transient, kept)| (time, member, group, rest(queue, transient, kept)))
            .collect::<Vec<_>>(),
    )
}

fn two_members() -> String {
    queue_statistics(&[
        ("10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 18_000),
        ("10:00:00", "MQ02", "QSGA", "PAY.IN", 0, 18_000),
        ("10:30:00", "MQ01", "QSGA", "PAY.IN", 54_000, 90_000),
        ("10:30:00", "MQ02", "QSGA", "PAY.IN", 0, 72_000),
    ])
}

/// Each row is the time, the task, its seconds, the queue's scope, and its puts and persistent puts of 500 bytes.
fn accounting(rows: &[(&str, &str, u32, &str, u64, u64)]) -> [String; 2] {
    let tasks = rows.iter().map(|&(time, task, seconds, ..)| {
        (
            time,
            "MQ01",
            "\"....\"",
            format!("=\"{task}\",2026/05/21,03:00:00,2026/05/21,03:{:02}:{:02}", seconds / 60, seconds % 60),
        )
    });
    let queues = rows.iter().map(|&(time, task, _, scope, puts, kept)| {
        (
            time,
            "MQ01",
            "\"....\"",
            format!("=\"{task}\",AN.ALIAS,PAY.IN,Local,{scope},APP1,{},{puts},{kept},0,{puts},-1", puts * 500),
        )
    });
    let times =
        "WTAS_Interval_Start (DATE),WTAS_Interval_Start (TIME),WTAS_Interval_End (DATE),WTAS_Interval_End (TIME)";
    let columns = "Correlation,Open_Name,Base_Name,Queue,Scope,CF_Structure,Total_Bytes_Put,Total_Valid_Puts,\
                   Put_Persistent_Count,Put1_Persistent_Count,Total_Valid_Gets,Max_Depth";
    [sheet(columns, &queues.collect::<Vec<_>>()), sheet(&format!("Correl,{times}"), &tasks.collect::<Vec<_>>())]
}

fn run(files: &[impl AsRef<[u8]>], group: Option<&str>, options: &ImportOptions) -> Result<Imported, ImportError> {
    let directory = tempfile::tempdir().unwrap();
    let mut sources = Sources::new((0..files.len()).map(|number| directory.path().join(number.to_string())));
    sources.paths.iter().zip(files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    sources.group = group.map(|name| name.parse().unwrap());
    import(&sources, options)
}

fn plan(imported: &Imported) -> Plan {
    Scenario::from_text("test", &imported.scenario, &[]).unwrap().plans()[0].clone()
}

/// Whether each flow is persistent, its rate and its size.
fn flows(imported: &Imported) -> Vec<(bool, f64, u32)> {
    plan(imported).flows.iter().map(|flow| (flow.persistent, flow.rate, flow.size.largest())).collect()
}

#[test]
fn the_peak_interval_gives_the_rates_and_the_log_that_is_left_is_other_work() {
    let log = sheet(
        "Interval_Duration,Log_CI,Active_Log_CI",
        &[("10:00:00", "MQ01", "QSGA", "1800,9,0".into()), ("10:30:00", "MQ01", "QSGA", "1800,9,180000".into())],
    );
    let imported = run(&[two_members(), MQSC.to_owned(), log], None, &ImportOptions::default()).unwrap();
    assert_eq!(flows(&imported), [(true, 90.0, 1000), (false, 30.0, 1000)]);
    let plan = plan(&imported);
    assert_eq!((&*plan.group.name, &plan.group.other_log[..]), ("QSGA", &[409_600.0 - 50.0 * 2330.0, 0.0][..]));
    assert_eq!(
        (plan.flows[0].backlog, plan.flows[1].backlog, &*plan.layout.queues["PAY.IN"].descr),
        (30, 10, "It's \"ours\"")
    );
    assert!(
        imported.scenario.contains("# Mixed persistence: PAY.IN had 198000 persistent and 54000 non-persistent puts.")
    );

    let average =
        run(&[two_members()], None, &ImportOptions { period: Period::Average, ..ImportOptions::default() }).unwrap();
    assert_eq!(flows(&average), [(true, 55.0, 1000), (false, 15.0, 1000)]);
}

#[test]
fn a_sheet_saved_again_gives_the_same_scenario() {
    let clean = two_members();
    let resaved = clean
        .replace(",000000", ".000000")
        .replace(',', ";")
        .replace("2026/05/21", "21.05.2026")
        .replace(";\n", "\r\n");
    let utf_16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let titled = format!(
        "Queue statistics, May\n\n{}\n,,,\n{clean}",
        clean.to_lowercase().replace("pay.in", "PAY.IN").replace("app1", "APP1")
    );
    let expected = run(&[&clean], None, &ImportOptions::default()).unwrap();
    for variant in [resaved.into_bytes(), utf_16, titled.into_bytes(), clean.replace('\n', "\r").into_bytes()] {
        assert_eq!(run(&[variant], None, &ImportOptions::default()).unwrap(), expected);
    }
}

#[test]
fn tasks_of_any_length_add_up_on_the_clock() {
    let long = [("10:00:00", "A1", 1800, "Shared", 1800, 1800), ("10:30:00", "A1", 1800, "Shared", 36_000, 36_000)];
    let short = [
        ("10:10:00", "B1", 0, "Shared", 900, 0),
        ("10:20:00", "B2", 1, "Shared", 900, 0),
        ("10:21:00", "B3", 1, "QMgr", 1800, 0),
    ];
    let files = accounting(&[&long[..], &short].concat());
    let imported = run(&files, None, &ImportOptions::default()).unwrap();
    assert_eq!(flows(&imported), [(true, 20.0, 500), (false, 1.0, 500)]);
    assert!(imported.notes.iter().any(|note| note.starts_with("Assumed: the data does not name the group")));

    let as_shared = ImportOptions { as_shared: true, ..ImportOptions::default() };
    assert_eq!(flows(&run(&files, None, &as_shared).unwrap())[1].1, 2.0);
    assert_eq!(
        flows(&run(&accounting(&[("10:00:05", "C1", 10, "QMgr", 1000, 0)]), None, &as_shared).unwrap()),
        [(false, 100.0, 500)]
    );
}

#[test]
fn groups_are_kept_apart() {
    let files = [queue_statistics(&[
        ("10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 1800),
        ("10:00:00", "MQ01", "QSGB", "PAY.IN", 3600, 0),
    ])];
    let error = run(&files, None, &ImportOptions::default()).unwrap_err().to_string();
    assert!(error.contains("QSGA (MQ01); QSGB (MQ01)") && error.contains("--group"), "{error}");
    let imported = run(&files, Some("QSGB"), &ImportOptions::default()).unwrap();
    assert_eq!(
        (flows(&imported), plan(&imported).layout.structures["APP1"].recover),
        (vec![(false, 2.0, 1000)], false)
    );
}

#[test]
fn data_with_no_usable_traffic_is_said_to_be_so() {
    let [private, tasks] = accounting(&[("10:00:00", "A1", 1800, "QMgr", 7, 0)]);
    let [shared, _] = accounting(&[("10:00:00", "A1", 1800, "Shared", 7, 0)]);
    let (no_header, ragged) =
        (two_members().split_once('\n').unwrap().1.to_owned(), two_members().replacen("QSG,", "", 1));
    for (files, expected) in [
        (vec![private, tasks], "the 7 puts were all to private queues; --as-shared"),
        (vec![shared], "add SMF-WTAS.csv, or state --interval"),
        (vec![queue_statistics(&[])], "a header and no rows"),
        (
            vec![sheet("Put_0_99", &[("10:00:00", "MQ01", "QSGA", "5".into())])],
            "add SMF-WQ.csv with SMF-WTAS.csv, or SMF-QQST.csv",
        ),
        (vec![no_header], "no header row"),
        (vec![ragged], "this row is ragged: it has 22 values under 21 column names"),
        (vec![two_members().replace("2026/05/21", "05/06/2026")], "--date-order"),
        (vec!["\0\u{12}\0\0^s".to_owned()], "convert it with mq-smf-csv"),
    ] {
        let error = run(&files, None, &ImportOptions::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let definitions_only = run(&[MQSC], None, &ImportOptions::default()).unwrap();
    assert!(flows(&definitions_only).is_empty() && definitions_only.scenario.contains("no usable traffic"));
}

#[test]
fn a_bad_cell_is_blamed_on_its_line_whatever_ends_the_lines() {
    for ending in ["\n", "\r\n"] {
        let text = format!("A title\n{}", two_members().replace(",72000,", ",lots,")).replace('\n', ending);
        let Err(ImportError::Input(InputError::Invalid(faults))) = run(&[text], None, &ImportOptions::default()) else {
            panic!()
        };
        assert_eq!(faults.iter().map(|fault| fault.line()).collect::<Vec<_>>(), [6]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_sheets_are_refused_or_give_toml(
        edits in vec((0..3_usize, 0..900_usize, 0..9_usize, select(&["", ",", "\"", "\n", "-1", "0", "99999999999999", "é", "=", "/"][..])), 1..4)
    ) {
        let [queues, tasks] = accounting(&[("10:00:00", "A1", 1800, "Shared", 7, 3), ("10:00:01", "A2", 2, "Shared", 7, 3)]);
        let mut files = [queues, tasks, two_members()].map(String::into_bytes);
        for &(file, at, length, text) in &edits {
            let at = at % files[file].len();
            let end = files[file].len().min(at + length);
            files[file].splice(at..end, text.bytes());
        }
        for files in [&files[..2], &files[2..]] {
            if let Ok(imported) = run(files, None, &ImportOptions::default()) {
                prop_assert!(imported.scenario.parse::<toml::Table>().is_ok(), "{}", imported.scenario);
            }
        }
    }
}
