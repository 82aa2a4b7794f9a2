use crate::support::Desk;

const SMALL: &str = r#"
run.duration = "1s"
flows.p = { queue = "Q", persistent = true, rate = 100, servers = 1, service = "1ms" }
layouts.only = { structures.APP1.recover = true, queues.Q.cfstruct = "APP1" }
events = [{ at = "500ms", fail = "structures" }]
"#;
const SWEEP: &str = "sweep small.toml --profile z16 --vary flows.p.history=0,500,5000 --vary flows.p.size=1KiB,8KiB";

fn desk() -> Desk {
    Desk::with(&[("small.toml", SMALL)])
}

#[test]
fn shards_of_a_sweep_merge_into_exactly_the_whole_and_missing_ones_are_named() {
    let desk = desk();
    for shard in [1, 3, 4] {
        let part = desk
            .run(&format!("{SWEEP} --out part{shard} --shard {shard}/4"))
            .shows(0, &["other shards'"]);
        assert!(
            !part.out.contains("MISSING") && part.out.contains("A range runs"),
            "{}",
            part.out
        );
    }
    desk.run("report part1 part4")
        .shows(1, &["MISSING: shards 2/4, 3/4."]);
    desk.run("report part1 part3 part4 --format csv")
        .shows(1, &["missing shards: 2/4"]);
    desk.run(&format!("{SWEEP} --out part1 --shard 2/4"))
        .shows(0, &[]);
    for format in ["json", "csv", "text"] {
        let whole = desk
            .run(&format!("{SWEEP} --out whole --format {format}"))
            .shows(0, &["5000"]);
        assert!(format != "text" || whole.out.contains("1.04–1.11 s"));
        assert_eq!(
            desk.run(&format!("report part4 part1 part3 part4 --format {format}"))
                .shows(0, &[])
                .out,
            whole.out
        );
    }
    desk.run(&format!("{SWEEP} --seed 2 --out other"))
        .shows(0, &[]);
    desk.run("report part1 other")
        .shows(2, &["not part of the same sweep"]);
}

#[test]
fn shards_of_a_campaign_merge_into_exactly_the_whole() {
    let desk = desk();
    for shard in 1..=3 {
        desk.write(
            &format!("{shard}.json"),
            desk.run(&format!(
                "verify --seeds 10 --shard {shard}/3 --format json"
            ))
            .out,
        );
    }
    assert!(
        !desk
            .run("verify --seeds 10 --shard 1/3")
            .shows(0, &["This is shard 1/3"])
            .out
            .contains("MISSING")
    );
    desk.run("report 1.json")
        .shows(1, &["MISSING: shards 2/3, 3/3."]);
    desk.run("report 1.json 3.json 3.json")
        .shows(1, &["MISSING: shards 2/3."]);
    assert_eq!(
        desk.run("report . --format json").shows(0, &[]).out,
        desk.run("verify --seeds 10 --format json").out
    );
}

#[test]
fn a_sweep_carries_on_from_its_saved_points_and_from_no_others() {
    let desk = desk();
    let first = desk.run(&format!("{SWEEP} --out grid --format json")).out;
    std::fs::remove_file(desk.0.path().join("grid/point-0003.json")).unwrap();
    desk.run("report grid")
        .shows(1, &["MISSING: the points at 500 and 8KiB"]);
    desk.write(
        "grid/point-0000.json",
        desk.read("grid/point-0000.json")
            .replace(r#""notes":["#, r#""notes":["kept","#)
            .replace(",]", "]"),
    );
    let again = desk
        .run(&format!("{SWEEP} --out grid --format json"))
        .json();
    assert_eq!(again["points"][0]["comparison"]["notes"][0], "kept");
    assert_eq!(
        again["points"][3],
        serde_json::from_str::<serde_json::Value>(&first).unwrap()["points"][3]
    );
    desk.run(&format!("{SWEEP} --out grid --set flows.p.rate=5"))
        .shows(2, &["is from another sweep"]);
}

#[test]
fn a_measured_sweep_runs_and_an_overloaded_point_is_named() {
    let desk = desk();
    desk.run(
        "sweep small.toml --vary flows.p.rate=10,20 --set run.duration=600ms --runs 1 --out real",
    )
    .shows(0, &["measured on this machine", "2 of 2 points"]);
    desk.run("sweep small.toml --profile ideal --vary flows.p.rate=100,5000 --out busy")
        .shows(0, &["overloaded", "(rate=5000)"]);
}

#[test]
fn a_faulty_or_endless_grid_is_refused_before_any_work() {
    let (desk, values) = (
        desk(),
        (1..=101)
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
            .join(","),
    );
    desk.run(&format!(
        "sweep small.toml --vary flows.p.rate={values} --vary run.seed={values} --out x"
    ))
    .shows(2, &["10201 points (101 x 101)"]);
    desk.run(&format!(
        "sweep small.toml --vary run.seed={values} --set run.duration=1h --out x"
    ))
    .shows(2, &["101 points", "days"]);
    desk.run("sweep small.toml --vary flows.p.rate=1,fast --out x")
        .shows(2, &["fast"]);
    assert!(!desk.0.path().join("x").exists());
}
