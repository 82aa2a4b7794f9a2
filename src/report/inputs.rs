//! The end of every report: what it was given.

use super::{figures, page::Page};
use crate::experiment::results::Inputs;

pub(super) fn write<'a>(page: &mut Page, layouts: impl Iterator<Item = (&'a str, &'a Inputs)>) {
    page.heading("Inputs");
    let mut before = None;
    for (name, inputs) in layouts {
        let backups = inputs.backup_every_s.map_or("never".to_owned(), |every| {
            format!("every {}", figures::time(every))
        });
        let text = format!(
            "Members {}, with {} a second of other log. The load runs for {}{}. Backups: {backups}. Events: {}.",
            inputs.members.join(", "),
            figures::bytes(inputs.other_log),
            figures::time(inputs.duration_s),
            inputs
                .starts
                .as_ref()
                .map(|starts| format!(" from {}", starts.replace('T', " ")))
                .unwrap_or_default(),
            if inputs.events.is_empty() {
                "none".to_owned()
            } else {
                inputs.events.join("; ")
            },
        );
        let text = match inputs.profile.is_empty() {
            true => text,
            false => format!("{text} Hardware: {}.", inputs.profile.join(", ")),
        };
        let is_repeat = before
            .replace(text.clone())
            .is_some_and(|before| before == text);
        page.paragraph(
            "",
            &format!(
                "Layout {name}. {}",
                if is_repeat {
                    "The same group and events."
                } else {
                    &text
                }
            ),
        );
        tables(page, inputs);
    }
}

fn tables(page: &mut Page, inputs: &Inputs) {
    let yes = |is: bool| if is { "yes" } else { "no" }.to_owned();
    let unless_zero = |amount: f64, show: figures::Show| {
        if amount > 0.0 {
            show(amount)
        } else {
            String::new()
        }
    };
    let structures = inputs.structures.iter().map(|one| {
        vec![
            one.name.clone(),
            yes(one.recover),
            yes(one.duplex),
            figures::bytes(one.bytes as f64),
        ]
    });
    page.table(
        &["structure", "recoverable", "duplexed", "size"],
        3,
        &structures.collect::<Vec<_>>(),
    );
    let flows = inputs.flows.iter().map(|flow| {
        vec![
            flow.name.clone(),
            flow.queue.clone(),
            flow.structure.clone(),
            yes(flow.persistent),
            flow.peak_rate.map_or(flow.rate.to_string(), |peak| {
                format!("{:.1}, at most {peak}", flow.rate)
            }),
            figures::bytes(flow.mean_bytes),
            flow.servers.to_string(),
            unless_zero(flow.service_s, figures::time),
            unless_zero(flow.backlog as f64, figures::count),
            unless_zero(flow.history as f64, figures::count),
        ]
    });
    let header = [
        "flow",
        "queue",
        "structure",
        "persistent",
        "puts a second",
        "size",
        "servers",
        "service",
        "backlog",
        "history",
    ];
    page.table(&header, 4, &flows.collect::<Vec<_>>());
}
