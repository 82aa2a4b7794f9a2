//! The scenario's text.

use std::time::Duration;

use super::{
    clock,
    curve::Curve,
    flows::Flow,
    load::Load,
    notes::{Notes, abridged},
    site::{ASSUMED_OPERATOR_DELAY, Site},
};
use crate::{
    formats::tree::write::{self, comment, key, string, wrapped_list},
    model::units::exact_size,
    plan::Sources,
};

const DEFAULT_PRODUCERS: u32 = 4;

pub(super) fn scenario(site: &Site, load: &Load, notes: &Notes, sources: &Sources) -> String {
    let files = sources
        .paths
        .iter()
        .filter_map(|path| path.file_name())
        .map(|name| name.to_string_lossy());
    let mut text = comment(&format!("Imported by plexq from {}.", abridged(files))) + "#\n";
    text.extend(notes.all().iter().map(|note| comment(note)));
    text + &group(site, load) + &run(site, load) + &event(site) + &flows(load) + &layout(site)
}

fn group(site: &Site, load: &Load) -> String {
    let mut text = "\n[group]\n".to_owned();
    if let Some(name) = site.group() {
        text += &format!("name = {}\n", string(name));
    }
    if !load.members.is_empty() {
        let names: Vec<_> = load.members.iter().map(|(name, _)| string(name)).collect();
        text += &format!("members = [{}]\n", names.join(", "));
    }
    for (name, rates) in load
        .members
        .iter()
        .filter(|(_, rates)| rates.highest() > 0.0)
    {
        text += &format!(
            "other_log.{} = {}\n",
            key(name),
            curve(rates, load, byte_rate)
        );
    }
    text
}

fn run(site: &Site, load: &Load) -> String {
    let backup_member = load.members.first().filter(|_| load.has_backup_member);
    let settings = [
        (
            "starts",
            load.grid.map(|grid| clock::written(grid.span().start)),
        ),
        ("duration", Some(clock::duration(load.duration_ms))),
        ("sample_every", load.sample_every_ms.map(clock::duration)),
        ("backup_every", Some(clock::duration(load.backup_every_ms))),
        (
            "backup_member",
            backup_member.map(|(name, _)| name.to_string()),
        ),
    ];
    let mut text = "\n[run]\n".to_owned();
    for (name, value) in settings {
        if let Some(value) = value {
            text += &format!("{name} = {}\n", string(&value));
        }
    }
    if !site.manual().is_empty() {
        text += &format!(
            "operator_delay = {} # assumed\n",
            string(ASSUMED_OPERATOR_DELAY)
        );
    }
    text
}

fn event(site: &Site) -> String {
    let exception = match abridged(site.duplexed()) {
        names if names.is_empty() => names,
        names => format!(", except that a duplexed one ({names}) only loses a copy and carries on"),
    };
    let remark = comment(&format!(
        "Every structure fails at the worst moment{exception}. Run this with --profile."
    ));
    let other = comment(
        "To lose one coupling facility instead, write its name as in fail = \"facility:CF1\".",
    );
    format!("\n{remark}{other}[[events]]\nat = \"worst\"\nfail = \"structures\"\n")
}

fn flows(load: &Load) -> String {
    let mut text = if load.flows.is_empty() {
        String::new()
    } else {
        "\n[flows]".to_owned()
    };
    for application in load
        .flows
        .chunk_by(|a, b| a.application() == b.application())
    {
        let puts: f64 = application.iter().map(|flow| flow.puts).sum();
        text += "\n";
        text += &comment(&format!("{}: {puts:.0} puts", application[0].application()));
        text.extend(application.iter().map(|own| flow(own, load)));
    }
    text
}

fn flow(flow: &Flow, load: &Load) -> String {
    let number = |value: f64| value.to_string();
    let stated = |curve: &Curve| (curve.highest() > 0.0).then(|| self::curve(curve, load, number));
    let has_producers = flow.producers != DEFAULT_PRODUCERS && flow.rate.highest() > 0.0;
    let entries = [
        ("queue", Some(string(&flow.queue))),
        ("persistent", flow.persistent.then(|| "true".to_owned())),
        ("size", Some(string(&exact_size(flow.length.into())))),
        (
            "backlog",
            (flow.backlog > 0).then(|| flow.backlog.to_string()),
        ),
        (
            "peak_depth",
            (flow.peak_depth > 0).then(|| flow.peak_depth.to_string()),
        ),
        ("arrivals", flow.is_steady.then(|| string("steady"))),
        (
            "producers",
            has_producers.then(|| flow.producers.to_string()),
        ),
        (
            "service",
            (flow.service >= Duration::from_micros(1)).then(|| string(&service(flow.service))),
        ),
        ("servers", stated(&flow.servers)),
        ("rate", stated(&flow.rate)),
    ];
    let entries: Vec<_> = entries
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name} = {}", value?)))
        .collect();
    let name = format!(
        "{}-{}",
        flow.queue,
        if flow.persistent { "p" } else { "np" }
    );
    format!("{} = {{ {} }}\n", key(&name), entries.join(", "))
}

fn curve(curve: &Curve, load: &Load, written: impl Fn(f64) -> String) -> String {
    match (curve.level(), load.grid) {
        (None, Some(grid)) => {
            let every = clock::duration(grid.step_ms() * curve.steps_each() as i64);
            let values = wrapped_list(curve.values().iter().map(|&value| written(value)));
            format!("{{ every = {}, values = {values} }}", string(&every))
        }
        _ => written(curve.at(0)),
    }
}

fn byte_rate(bytes: f64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")];
    let (scale, unit) = units
        .into_iter()
        .find(|&(scale, _)| bytes >= scale)
        .unwrap_or((1.0, "B"));
    format!("\"{}{unit}/s\"", bytes.round() / scale)
}

fn service(time: Duration) -> String {
    format!("{}ms", (time.as_secs_f64() * 1e6).round() / 1e3)
}

fn layout(site: &Site) -> String {
    let remark = |name: &str| {
        let seen = site.peaks().get(name).filter(|seen| seen.times_full > 0)?;
        Some(format!("QEST found {name} full {} times.", seen.times_full))
    };
    let mut text = "\n[layouts.today]\n".to_owned() + &write::layout(site.layout(), remark);
    let peaks: Vec<_> = site
        .peaks()
        .iter()
        .filter(|(_, seen)| seen.entries + seen.elements > 0)
        .collect();
    if !peaks.is_empty() {
        text += &comment(
            "The most that QEST saw in each structure, in all of the data. `size` never advises less.",
        );
    }
    for (name, seen) in peaks {
        text += &write::peak(name, seen.entries, seen.elements);
    }
    text.extend(
        site.policy()
            .map(|policy| write::policy_text(policy.text())),
    );
    text
}
