use plexq::{
    Profile,
    experiment::{
        Compare, Scenario,
        results::{Comparison, RunResult},
    },
};

pub fn z16() -> Profile {
    Profile::load("z16").unwrap()
}

#[track_caller]
pub fn scenario(text: &str, settings: &[&str]) -> Scenario {
    Scenario::from_text("test", text, settings).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn compare(text: &str, settings: &[&str]) -> Comparison {
    Compare::new(&scenario(text, settings))
        .model(&z16())
        .unwrap()
}

/// The first layout's run.
pub fn run(text: &str, settings: &[&str]) -> RunResult {
    compare(text, settings).layouts.remove(0).runs.remove(0)
}

/// The first flow's, in seconds.
pub fn outage(text: &str, settings: &[&str]) -> f64 {
    run(text, settings).flows[0].outage_s.unwrap()
}

/// Why the scenario is not read.
pub fn refusal(text: &str, settings: &[&str]) -> String {
    Scenario::from_text("test", text, settings)
        .unwrap_err()
        .to_string()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
