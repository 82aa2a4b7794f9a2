use crate::support::Desk;

#[test]
fn a_quick_campaign_is_clean_and_reaches_every_kind_of_fault() {
    let result = Desk::with(&[])
        .run("verify --seeds 300 --format json")
        .shows(0, &[])
        .json();
    assert_eq!(
        (&result["seeds"], &result["violations"]),
        (&300.into(), &0.into())
    );
    let kinds = [
        "member",
        "structure",
        "admin",
        "link",
        "facility",
        "smds",
        "power",
        "power_mid_write",
        "failed_sync",
    ];
    for kind in kinds
        .into_iter()
        .chain(["application", "during_backup", "during_recovery"])
    {
        assert!(
            result["faults"][kind].as_u64() > Some(0),
            "no {kind} in {result}"
        );
    }
    assert!(
        result["rare_paths"]
            .as_object()
            .unwrap()
            .values()
            .all(|times| times.as_u64() > Some(0)),
        "{result}"
    );
}

#[test]
fn the_output_does_not_depend_on_the_threads_and_a_scenario_gives_the_layouts() {
    let [one, many] = [1, 3].map(|threads| {
        Desk::with(&[]).run(&format!(
            "verify bank --seeds 12 --seed 7 --threads {threads}"
        ))
    });
    assert_eq!(one.out, many.out);
    one.shows(
        0,
        &["12 seeds from 7 on the layouts of bank", "No violations."],
    );
}

#[test]
fn a_setting_that_only_a_modelled_run_can_honour_is_refused() {
    for command in ["verify default --seeds 1", "serve default"] {
        Desk::with(&[])
            .run(&format!("{command} --set profile.log_read_rate=1MB/s"))
            .shows(2, &["has no use for"]);
    }
}
