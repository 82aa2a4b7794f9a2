#![expect(clippy::disallowed_methods, reason = "an import reads real files")]

mod accounting;
mod days;
mod records;
mod sheets;
mod site;

use super::*;
use crate::scenario::{
    curve::Curve,
    plan::{Flow, Plan},
};

fn run(
    files: &[impl AsRef<[u8]>],
    group: Option<&str>,
    options: &ImportOptions,
) -> Result<Imported, ImportError> {
    let directory = tempfile::tempdir().unwrap();
    let mut sources =
        Sources::new((0..files.len()).map(|number| directory.path().join(number.to_string())));
    for (path, text) in sources.paths.iter().zip(files) {
        std::fs::write(path, text).unwrap();
    }
    sources.group = group.map(|name| name.parse().unwrap());
    import(&sources, options)
}

fn by_default(files: &[String]) -> Imported {
    run(files, None, &ImportOptions::default()).unwrap()
}

fn on_average(files: &[String]) -> Imported {
    run(
        files,
        None,
        &ImportOptions {
            period: Period::Average,
            ..ImportOptions::default()
        },
    )
    .unwrap()
}

fn between(from: &str, to: &str) -> ImportOptions {
    ImportOptions {
        from: from.parse().ok(),
        to: to.parse().ok(),
        ..ImportOptions::default()
    }
}

fn plan(imported: &Imported) -> Plan {
    Scenario::from_text("test", &imported.scenario, &[])
        .unwrap()
        .plans()[0]
        .clone()
}

fn flow<'a>(plan: &'a Plan, name: &str) -> &'a Flow {
    plan.flows.iter().find(|flow| flow.name == name).unwrap()
}

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

#[track_caller]
fn assert_notes(imported: &Imported, text: &str) {
    assert!(
        imported.notes.iter().any(|note| note.contains(text)),
        "{:#?}",
        imported.notes
    );
}
