//! The `[flows.NAME]` tables, and the chains that `next` makes of them.

use std::{collections::BTreeMap, time::Duration};

use super::{
    curve::Curve,
    limits::{
        MAX_APPLICATIONS, MAX_CURVE_STEPS, MAX_FLOWS, MAX_MESSAGES, MAX_NAME_CHARS, MAX_RATE,
        MAX_SIZES_IN_MIX, MIN_RATE,
    },
    plan::{Arrivals, Flow, Service, SizeMix, WhenRejected},
};
use crate::formats::diagnostic::{Diagnostic, Diagnostics, suggest};
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};
use crate::model::name::first_qualifier;
use crate::model::{
    message::{MAX_MESSAGE_BYTES, MAX_PRIORITY},
    name::matches_generic,
    units::KIB,
};

const KEYS: &[&str] = &[
    "queue",
    "persistent",
    "syncpoint",
    "rate",
    "arrivals",
    "size",
    "producers",
    "servers",
    "service",
    "batch",
    "backlog",
    "history",
    "when_rejected",
    "priority",
    "expiry",
    "outage_target",
    "next",
    "fails",
    "poison",
    "application",
    "peak_depth",
];

/// The place of each flow, by name.
pub(super) struct FlowIndex<'a>(BTreeMap<&'a str, usize>);

impl<'a> FlowIndex<'a> {
    pub fn new(tables: &'a [Node]) -> Self {
        Self(
            tables
                .iter()
                .enumerate()
                .map(|(place, table)| (table.key.as_str(), place))
                .collect(),
        )
    }

    /// The flow called `name`, which `node` mentions.
    pub fn find(&self, name: &str, node: &Node) -> Result<usize, Diagnostic> {
        let missing = || {
            node.at.fault(
                format!("there is no flow `{name}`"),
                suggest(name, self.0.keys().copied()),
            )
        };
        self.0.get(name).copied().ok_or_else(missing)
    }

    /// The flows that `pattern` matches, in file order. There is at least one.
    pub fn matching(&self, pattern: &str, node: &Node) -> Result<Vec<usize>, Diagnostic> {
        let onwards = self.0.range(pattern.trim_end_matches('*')..);
        let mut places: Vec<_> = onwards
            .take_while(|(name, _)| matches_generic(pattern, name))
            .map(|(_, &place)| place)
            .collect();
        places.sort_unstable();
        if places.is_empty() {
            self.find(pattern, node).map(|place| vec![place])
        } else {
            Ok(places)
        }
    }
}

/// One flow for each table, unless there are faults.
pub(super) fn read_flows(
    table: Option<&Node>,
    duration: Duration,
    faults: &Diagnostics,
) -> Vec<Flow> {
    let tables = table
        .and_then(|table| faults.attempt(|| table.named_entries(MAX_FLOWS)))
        .unwrap_or_default();
    let index = FlowIndex::new(tables);
    let flows: Vec<_> = tables
        .iter()
        .filter_map(|table| read_flow(table, &index, duration, faults))
        .collect();
    if flows.len() == tables.len() {
        faults.attempt(|| check_chains(&flows, tables));
        faults.attempt(|| check_steps(&flows, tables, duration));
    }
    flows
}

fn read_flow(
    table: &Node,
    index: &FlowIndex,
    duration: Duration,
    faults: &Diagnostics,
) -> Option<Flow> {
    faults.attempt(|| table.table())?;
    let fields = Fields::new(Some(table), KEYS, faults);
    let messages = |node: &Node| node.whole(0..=MAX_MESSAGES);
    let arrivals =
        |node: &Node| node.word(&[("poisson", Arrivals::Poisson), ("steady", Arrivals::Steady)]);
    let when_rejected =
        |node: &Node| node.word(&[("drop", WhenRejected::Drop), ("retry", WhenRejected::Retry)]);
    let no_queue = || {
        let remedy =
            "add one, such as queue = \"APP.IN\"; a flow whose name has dots needs quotes round it";
        table
            .key_at
            .fault(format!("flow `{}` has no `queue`", table.key), remedy)
    };
    let application = fields.get("application", application);
    let mut flow = Flow {
        name: table.key.clone(),
        application: String::new(),
        persistent: fields.get("persistent", Node::switch).unwrap_or(false),
        syncpoint: fields.get("syncpoint", Node::switch),
        rate: fields
            .get("rate", |node| Curve::read(node, duration, rate))
            .unwrap_or(Curve::constant(0.0)),
        arrivals: fields
            .get("arrivals", arrivals)
            .unwrap_or(Arrivals::Poisson),
        size: fields
            .get("size", size_mix)
            .unwrap_or(SizeMix::fixed(KIB as u32)),
        producers: fields.get("producers", applications).unwrap_or(4),
        servers: fields
            .get("servers", |node| Curve::read(node, duration, applications))
            .unwrap_or(Curve::constant(0)),
        service: fields
            .get("service", service)
            .unwrap_or(Service::Fixed(Duration::ZERO)),
        batch: fields
            .get("batch", |node| node.whole(1..=999_999_999))
            .unwrap_or(1),
        backlog: fields.get("backlog", messages).unwrap_or(0),
        history: fields.get("history", messages).unwrap_or(0),
        states_history: table.get("history").is_some(),
        peak_depth: fields.get("peak_depth", messages).unwrap_or(0),
        when_rejected: fields
            .get("when_rejected", when_rejected)
            .unwrap_or(WhenRejected::Drop),
        priority: fields.get("priority", |node| node.whole(0..=MAX_PRIORITY)),
        expiry: fields.get("expiry", Node::positive_duration),
        outage_target: fields.get("outage_target", Node::duration),
        next: fields.get("next", |node| index.find(node.text()?, node)),
        fails: fields.get("fails", share).unwrap_or(0.0),
        poison: fields.get("poison", share).unwrap_or(0.0),
        // Last, so that a flow without a queue still has its other faults reported.
        queue: faults.attempt(|| table.get("queue").ok_or_else(no_queue)?.parsed())?,
    };
    flow.application = application.unwrap_or_else(|| first_qualifier(&flow.queue).to_owned());
    Some(flow)
}

fn application(node: &Node) -> Result<String, Diagnostic> {
    let name = node.text()?.trim();
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(node.bad(format!("use 1 to {MAX_NAME_CHARS} printable characters")));
    }
    Ok(name.to_owned())
}

fn check_steps(flows: &[Flow], tables: &[Node], duration: Duration) -> Result<(), Diagnostic> {
    let mut steps = 0;
    for (flow, table) in flows.iter().zip(tables) {
        steps += flow.rate.step_count(duration) + flow.servers.step_count(duration);
        if steps > MAX_CURVE_STEPS {
            let remedy = format!(
                "keep them to {MAX_CURVE_STEPS} in all: lengthen `every`, or shorten run.duration"
            );
            return Err(table
                .place_of(&["rate", "servers"])
                .fault("the flows' curves take too many steps", remedy));
        }
    }
    Ok(())
}

pub(super) fn rate(node: &Node) -> Result<f64, Diagnostic> {
    let rate = node
        .as_real()
        .filter(|rate| *rate == 0.0 || (MIN_RATE..=MAX_RATE).contains(rate));
    rate.map(f64::abs).ok_or_else(|| {
        node.bad(format!(
            "use messages a second as a plain number: 0, or {MIN_RATE} to {MAX_RATE}"
        ))
    })
}

pub(super) fn share(node: &Node) -> Result<f64, Diagnostic> {
    let share = node.as_real().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| node.bad("use a share from 0 to 1 as a plain number, such as 0.05 for 5%"))
}

pub(super) fn applications(node: &Node) -> Result<u32, Diagnostic> {
    node.whole(0..=MAX_APPLICATIONS)
}

fn service(node: &Node) -> Result<Service, Diagnostic> {
    match sole_entry(node, "exponential")? {
        Some(mean) => mean.positive_duration().map(Service::Exponential),
        None => node.duration().map(Service::Fixed),
    }
}

fn size_mix(node: &Node) -> Result<SizeMix, Diagnostic> {
    let Some(mix) = sole_entry(node, "mix")? else {
        return length(node).map(SizeMix::fixed);
    };
    let malformed = |node: &Node| {
        node.bad(format!(
            "list 1 to {MAX_SIZES_IN_MIX} sizes with weights, such as [[\"1KiB\", 0.9], [\"60KiB\", 0.1]]"
        ))
    };
    let pairs = match &mix.value {
        Value::List(pairs) if (1..=MAX_SIZES_IN_MIX).contains(&pairs.len()) => pairs,
        _ => return Err(malformed(mix)),
    };
    let mut weighted = Vec::new();
    for pair in pairs {
        let Value::List(parts) = &pair.value else {
            return Err(malformed(pair));
        };
        let [size, weight] = &parts[..] else {
            return Err(malformed(pair));
        };
        let amount = weight.as_real().filter(|amount| *amount >= 0.0);
        weighted.push((
            length(size)?,
            amount.ok_or_else(|| weight.bad("use a weight of 0 or more"))?,
        ));
    }
    let total: f64 = weighted.iter().map(|(_, weight)| weight).sum();
    if !total.is_normal() {
        return Err(mix.bad("give the sizes weights that add up to something, such as 1"));
    }
    let shares = weighted
        .into_iter()
        .map(|(length, weight)| (length, weight / total));
    Ok(SizeMix(shares.filter(|&(_, share)| share > 0.0).collect()))
}

fn length(node: &Node) -> Result<u32, Diagnostic> {
    let length = u32::try_from(node.size()?)
        .ok()
        .filter(|&length| length <= MAX_MESSAGE_BYTES);
    length.ok_or_else(|| node.bad("use at most \"100MiB\", the longest message that MQ takes"))
}

/// The value in `{ key = value }`, or `None` if `node` is no table.
fn sole_entry<'a>(node: &'a Node, key: &str) -> Result<Option<&'a Node>, Diagnostic> {
    let Value::Table(entries) = &node.value else {
        return Ok(None);
    };
    match entries.iter().find(|entry| entry.key != key) {
        Some(other) => Err(other.unknown_key([key])),
        None => entries
            .first()
            .map(Some)
            .ok_or_else(|| node.bad(format!("write {{ {key} = ... }}"))),
    }
}

/// The flows' places with each before its `next`. Those on a cycle are left out.
fn upstream_first(flows: &[Flow]) -> Vec<usize> {
    let mut feeders = vec![0_usize; flows.len()];
    for next in flows.iter().filter_map(|flow| flow.next) {
        feeders[next] += 1;
    }
    let mut ready: Vec<_> = (0..flows.len())
        .filter(|&flow| feeders[flow] == 0)
        .collect();
    let mut order = Vec::new();
    while let Some(flow) = ready.pop() {
        order.push(flow);
        if let Some(next) = flows[flow].next {
            feeders[next] -= 1;
            ready.extend((feeders[next] == 0).then_some(next));
        }
    }
    order
}

fn check_chains(flows: &[Flow], tables: &[Node]) -> Result<(), Diagnostic> {
    let mut on_cycle = vec![true; flows.len()];
    for flow in upstream_first(flows) {
        on_cycle[flow] = false;
    }
    match on_cycle.iter().position(|&on_cycle| on_cycle) {
        Some(flow) => Err(tables[flow].place_of(&["next"]).fault(
            format!(
                "`next` leads from flow `{}` back to itself, so its messages would never finish",
                flows[flow].name
            ),
            "take `next` off the last flow of the chain",
        )),
        None => Ok(()),
    }
}

/// Each flow's own amount, plus that of every flow whose chain leads to it.
pub(super) fn with_inflow(flows: &[Flow], mut amounts: Vec<f64>) -> Vec<f64> {
    for flow in upstream_first(flows) {
        if let Some(next) = flows[flow].next {
            amounts[next] += amounts[flow];
        }
    }
    amounts
}
