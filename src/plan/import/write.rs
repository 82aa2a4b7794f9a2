//! The scenario's text.

use super::{
    flows::Flow,
    site::{Site, abridged},
};
use crate::{
    formats::tree::write::{self, comment, key, string},
    model::units::exact_size,
    plan::Sources,
};

const RUN: &str = r#"[run]
duration = "1m"
backup_every = "30m"
since_backup = "30m"

[[events]]
at = "10s"
fail = "structures"
"#;

pub(super) fn scenario(site: &Site, sources: &Sources) -> String {
    let files: Vec<_> =
        sources.paths.iter().filter_map(|path| path.file_name()).map(|name| name.to_string_lossy()).collect();
    let mut text = comment(&format!("Imported by plexq from {}.", files.join(", "))) + "#\n";
    text.extend(site.notes.iter().map(|note| comment(note)));
    text += &group(site);
    let duplexed = site.duplexed();
    let exception = match duplexed.is_empty() {
        true => String::new(),
        false => format!(", except that a duplexed one ({}) only loses a copy and carries on", abridged(duplexed)),
    };
    text += "\n";
    text += &comment(&format!(
        "Every structure fails when the last backup is at its oldest{exception}. Run this with --profile."
    ));
    text += RUN;
    text.extend(site.flows.iter().map(flow));
    let remark = |name: &str| {
        let seen = site.observed.get(name)?;
        Some(format!(
            "QEST saw at most {} entries and {} elements in {name}, and found it full {} times.",
            seen.entries, seen.elements, seen.times_full
        ))
    };
    text + "\n[layouts.today]\n" + &write::layout(&site.layout, remark)
}

fn group(site: &Site) -> String {
    let mut text = "\n[group]\n".to_owned();
    text.extend(site.group.iter().map(|name| format!("name = {}\n", string(name))));
    if !site.members.is_empty() {
        let names: Vec<_> = site.members.iter().map(|(name, _)| string(name)).collect();
        text += &format!("members = [{}]\n", names.join(", "));
    }
    let logging = site.members.iter().filter(|&&(_, rate)| rate >= 0.5);
    let rates: Vec<_> = logging.map(|(name, rate)| format!("{} = \"{rate:.0}B/s\"", key(name))).collect();
    if !rates.is_empty() {
        text += &format!("other_log = {{ {} }}\n", rates.join(", "));
    }
    text
}

fn flow(&Flow { ref queue, persistent, rate, length, longest, backlog, producers, servers }: &Flow) -> String {
    let name = key(&format!("{queue}-{}", if persistent { "p" } else { "np" }));
    let decimals = (5.0 - rate.log10().floor()).clamp(0.0, 12.0) as usize;
    let rate = format!("{rate:.decimals$}");
    let rate = if rate.contains('.') { rate.trim_end_matches('0').trim_end_matches('.') } else { &rate };
    let spread = if longest > length.into() {
        format!(" # the mean; the queue's longest was {longest}B")
    } else {
        String::new()
    };
    let (queue, size) = (string(queue), string(&exact_size(length.into())));
    format!(
        "\n[flows.{name}]\nqueue = {queue}\npersistent = {persistent}\nrate = {rate}\nsize = {size}{spread}\n\
         backlog = {backlog}\nproducers = {producers}\nservers = {servers}\n"
    )
}
