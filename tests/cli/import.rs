//! `plexq import`, and its scenario under the other commands.

use std::fmt::Write;

use serde_json::Value;

use crate::support::Desk;

const MQSC: &str = include_str!("../site/prod.mqsc");
const POLICY: &str = include_str!("../site/cfrm.jcl");
const STATISTICS: &str = include_str!("../site/smf/SMF-QQST.csv");

fn site(statistics: &str) -> Desk {
    Desk::with(&[
        ("prod.mqsc", MQSC),
        ("cfrm.jcl", POLICY),
        ("SMF-QQST.csv", statistics),
    ])
}

fn import(desk: &Desk, options: &str, shows: &[&str]) {
    let imported = desk
        .run(&format!("import SMF-QQST.csv cfrm.jcl prod.mqsc {options}"))
        .shows(0, shows);
    desk.write("site.toml", imported.out);
}

fn flow<'a>(run: &'a Value, name: &str) -> &'a Value {
    run["flows"]
        .as_array()
        .unwrap()
        .iter()
        .find(|flow| flow["name"] == name)
        .unwrap()
}

fn depths_of(run: &Value, queue: &str) -> Vec<u64> {
    run["series"]["depth"][queue]
        .as_array()
        .unwrap()
        .iter()
        .map(|depth| depth.as_f64().unwrap() as u64)
        .collect()
}

/// Forty minutes of a queue that fills for ten, stands for five, and then drains; and its depths.
fn batch() -> (String, Vec<u64>) {
    let mut text =
        "Date,Time,QMgr,QSG,Interval_Duration,Queue,Queue_Disp,Current_Depth,Put_P,Put_NP,Put_Bytes,Get\n".to_owned();
    let mut depths = vec![0];
    for step in 0..8 {
        let puts = if step < 2 { 2400 } else { 0 };
        let gets = if step > 2 { depths[step].min(1320) } else { 0 };
        depths.push(depths[step] + puts - gets);
        let counts = format!("{},{puts},0,{},{gets}", depths[step + 1], puts * 200);
        writeln!(
            text,
            "2026/05/21,22:{:02}:00,MQP1,PROD,300,PAY.IN,SHARED,{counts}",
            5 * (step + 1)
        )
        .unwrap();
    }
    (text, depths)
}

#[test]
fn one_interval_gives_a_scenario_that_reads_a_whole_backup_interval_of_log() {
    let desk = site(STATISTICS);
    import(
        &desk,
        "",
        &[
            "Mixed persistence: PAY.IN",
            "size = \"500MiB\"",
            "repeat for 1h 15m",
        ],
    );
    let result = desk
        .run("compare site.toml --profile z16 --format json")
        .shows(0, &[])
        .json();
    let recoveries = result["layouts"][0]["runs"][0]["recoveries"]
        .as_array()
        .unwrap();
    let read = recoveries
        .iter()
        .filter_map(|recovery| recovery["log_bytes_read"].as_f64())
        .fold(0.0, f64::max);
    let half_an_hour = 2.0 * 1800.0 * (100.0 + 1330.0);
    assert!((read / half_an_hour - 1.0).abs() < 0.1, "{read}");
    desk.run("check site.toml").shows(0, &["mixed-persistence"]);
}

#[test]
fn the_engine_follows_the_depths_that_were_seen() {
    let (statistics, depths) = batch();
    let desk = site(&statistics);
    import(&desk, "", &["fitted to the depths seen"]);
    desk.write(
        "site.toml",
        desk.read("site.toml")
            .replace("[[events]]\nat = \"worst\"\nfail = \"structures\"", ""),
    );
    let result = desk
        .run("compare site.toml --profile z16 --format json")
        .shows(0, &[])
        .json();
    let series = depths_of(&result["layouts"][0]["runs"][0], "PAY.IN");
    let ends = &series[series.len() - 8..];
    assert!(
        ends.iter()
            .zip(&depths[1..])
            .all(|(got, seen)| got.abs_diff(*seen) < 48),
        "{series:?}"
    );
}

#[test]
fn half_of_a_mixed_queue_is_still_served_when_it_is_routed_elsewhere() {
    let desk = site(STATISTICS);
    import(&desk, "", &[]);
    let apart = "[layouts.apart]\nextends = 'today'\nroute.'PAY.IN-np' = 'QUOTE.IN'\n";
    desk.write("site.toml", desk.read("site.toml") + apart);
    let result = desk
        .run("compare site.toml --profile z16 --format json")
        .shows(0, &[])
        .json();
    let run = &result["layouts"][1]["runs"][0];
    assert_eq!(flow(run, "PAY.IN-np")["structure"], "FAST");
    assert!(
        depths_of(run, "QUOTE.IN").iter().all(|&depth| depth < 5),
        "{run}"
    );
}

#[test]
fn from_and_to_choose_the_stretch_or_are_refused() {
    let desk = site(&batch().0);
    let stretch = [
        "starts = \"2026-05-21T22:10:00\"",
        "its 30m repeat",
        "backlog = 4800",
    ];
    import(&desk, "--from 22:10 --to '2026-05-21 22:40'", &stretch);
    desk.run("import SMF-QQST.csv --from 2026-05-22")
        .shows(2, &["the data runs from 2026-05-21 22:00:00"]);
    desk.run("import SMF-QQST.csv --to tomorrow")
        .shows(2, &["write 2026-10-30T06:00"]);
    desk.run("import prod.mqsc --from 06:00")
        .shows(2, &["no SMF data was given"]);
}
