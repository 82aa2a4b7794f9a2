use std::time::Duration;

use crate::model::{
    cost::Costs,
    profile::{Profile, WorkKind},
};

#[test]
fn the_ideal_profile_charges_nothing() {
    let costs = Profile::load("ideal").unwrap().costs();
    assert_eq!(
        Costs {
            log_ramp_bytes: 0,
            ..costs
        },
        Costs::default()
    );
}

#[test]
fn a_users_profile_changes_only_what_it_states() {
    let text = "extends = 'z16'\nmirroring = 'zhyperwrite'\nrequest = '20us'\n\
                reallocation = { value = '4s', source = 'our test' }";
    let own = Profile::from_text("own", text).unwrap();
    let base = Profile::load("z16+zhyperwrite").unwrap();
    let expected = Costs {
        request: Duration::from_micros(20),
        reallocation: Duration::from_secs(4),
        ..base.costs()
    };
    assert_eq!(own.costs(), expected);
    let assumed =
        own.assumptions(|work| matches!(work, WorkKind::Request | WorkKind::Reallocation));
    assert_eq!(assumed[0], "request is 20us: the profile gives no source");
    assert!(!assumed.iter().any(|line| line.starts_with("reallocation")));
}

#[test]
fn only_the_mirroring_in_use_is_assumed() {
    let assumed = |name| {
        Profile::load(name)
            .unwrap()
            .assumptions(|work| work == WorkKind::Logging)
            .join("\n")
    };
    assert!(!assumed("z16").contains("metro_mirror"));
    assert!(assumed("z16+metro-mirror").contains("metro_mirror is"));
}

#[test]
fn mistakes_get_their_remedies() {
    for (text, expected) in [
        ("extends = 'z17'", "did you mean `z14`?"),
        ("extends = 'z16'\nreqest = '5us'", "did you mean `request`?"),
        ("extends = 'z16'\nrequest = 5", "needs a unit"),
        ("extends = 'z16'\nlog_read_rate = '0MB/s'", "at least 1 KB"),
        (
            "extends = 'z16'\nrequest = { source = 'x' }",
            "add its `value`",
        ),
        ("request = '5us'", "this profile has no `log_read_rate`"),
    ] {
        let error = Profile::from_text("own", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
