//! The least sizes and depths with which a layout refuses no put, found with the forecast.

use super::{MAX_STRUCTURE_BYTES, smallest};
use crate::{
    experiment::{RunError, modelling::Foreseen},
    forecast::{Amount, filled},
    model::{
        definition::{LEAST_STRUCTURE_BYTES, StructureDefinition},
        space::{ControlStorage, OFFLOADED_ELEMENTS, Room, STARTING_RATIO, elements},
        units::MIB,
    },
    plan::runs::{Runs, on_all_cores},
    scenario::plan::{Flow, Plan},
};

pub(super) const MAX_DEPTH: u32 = 999_999_999;
/// The search ends with each size known to within this share.
const PRECISION: f64 = 0.004;
/// By this share, at first, a size grows if alteration leaves it short.
const FIRST_GROWTH: f64 = 0.02;
/// What the forecast may be out by: in general, and in a surge that `next` passes on.
const ERROR: f64 = 0.01;
const SURGE_ERROR: f64 = 0.05;
/// What a queue whose servers keep up may hold by chance, beside the messages that applications have in hand.
const CHANCE_DEPTH: f64 = 40.0;

/// The plan with room for anything.
pub(super) fn with_room(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for facility in plan.layout.facilities.values_mut() {
        facility.memory = None;
    }
    for queue in plan.layout.queues.values_mut() {
        queue.maxdepth = MAX_DEPTH;
    }
    for structure in plan.layout.structures.values_mut() {
        // A burst outruns automatic alteration, so a size must do without it.
        *structure = StructureDefinition {
            dsexpand: true,
            allowautoalt: false,
            ..sized(structure, MAX_STRUCTURE_BYTES)
        };
    }
    plan
}

pub(super) fn sized(structure: &StructureDefinition, size: u64) -> StructureDefinition {
    StructureDefinition {
        size,
        initsize: None,
        ..structure.clone()
    }
}

/// By structure: the least size with which none of the cases runs out of room, if there is one. The cases have room,
/// and `foreseen` is of them.
pub(super) fn least_sizes(
    runs: Runs,
    cases: &[Plan],
    foreseen: &[Foreseen],
    control: ControlStorage,
) -> Result<Vec<Option<u64>>, RunError> {
    let count = cases[0].layout.structures.len();
    let records = |structure: usize| {
        foreseen
            .iter()
            .map(move |one| &one.forecasted.outlook.records.structures[structure])
    };
    let fits: Vec<_> = (0..count)
        .map(|structure| records(structure).all(|one| one.first_full.is_none()))
        .collect();
    // In MiB. At one end all is offloaded and still too much; at the other no rule ever comes into force.
    let mut bounds: Vec<[u64; 2]> = Vec::new();
    for structure in 0..count {
        let entries = records(structure)
            .map(|record| record.peak.messages)
            .fold(0.0, f64::max);
        let elements = records(structure)
            .map(|record| record.peak.elements)
            .fold(0.0, f64::max);
        let low = bytes_for(entries, entries * f64::from(OFFLOADED_ELEMENTS), control) / MIB;
        let high = bytes_for(entries * 1.02, elements * 1.02, control) / MIB + 2;
        let least = LEAST_STRUCTURE_BYTES.div_ceil(MIB);
        let range = [low.max(least) - 1, high.max(least)];
        bounds.push(range.map(|bound| bound.min(MAX_STRUCTURE_BYTES / MIB)));
    }
    // A full structure holds up the chains that pass through it, so those are searched one at a time.
    let home = |flow: &Flow| cases[0].structure_of(&flow.queue);
    let flows = &cases[0].flows;
    let is_linked = flows.iter().any(|flow| {
        flow.next
            .is_some_and(|next| home(&flows[next]) != home(flow))
    });
    let mut is_proven = vec![false; count];
    loop {
        let is_open = |&structure: &usize| {
            let [low, high] = bounds[structure];
            fits[structure]
                && (!is_proven[structure]
                    || (high - low) as f64 > (high as f64 * PRECISION).max(1.0))
        };
        let open: Vec<_> = (0..count)
            .filter(is_open)
            .take(if is_linked { 1 } else { count })
            .collect();
        if open.is_empty() {
            return Ok((0..count)
                .map(|structure| fits[structure].then_some(bounds[structure][1] * MIB))
                .collect());
        }
        let trying = |structure: usize| match (bounds[structure], is_proven[structure]) {
            ([_, high], false) => high,
            ([low, high], true) if open.contains(&structure) => low.midpoint(high),
            ([_, high], true) => high,
        };
        let sizes: Vec<_> = (0..count).map(trying).collect();
        let runs_out = runs_out_of_room(runs, cases, |place, structure| {
            if is_proven[place] || open.contains(&place) {
                structure.size = sizes[place] * MIB;
            }
        })?;
        for structure in open {
            let size = sizes[structure];
            if size * MIB == MAX_STRUCTURE_BYTES || !runs_out[structure] {
                bounds[structure][1] = size;
                is_proven[structure] = true;
            } else if is_proven[structure] {
                bounds[structure][0] = size;
            } else {
                // Offloading has slowed its servers, so it holds more than it did with room.
                bounds[structure] = [size, (size + size / 2).min(MAX_STRUCTURE_BYTES / MIB)];
            }
        }
    }
}

/// The sizes, grown until none runs out of room with today's automatic alteration either. Alteration trades entries for
/// elements, which puts off the offload rules and can leave less room in the end.
pub(super) fn allowing_for_alteration(
    runs: Runs,
    today: &Plan,
    cases: &[Plan],
    mut sizes: Vec<Option<u64>>,
) -> Result<Vec<Option<u64>>, RunError> {
    let alters: Vec<_> = today
        .layout
        .structures
        .values()
        .map(|structure| structure.allowautoalt)
        .collect();
    let mut growth = FIRST_GROWTH;
    while alters
        .iter()
        .zip(&sizes)
        .any(|(&alters, size)| alters && size.is_some())
    {
        let runs_out = runs_out_of_room(runs, cases, |place, structure| {
            structure.size = sizes[place].unwrap_or(structure.size);
            structure.allowautoalt = alters[place];
        })?;
        let short: Vec<_> = (0..sizes.len())
            .filter(|&place| sizes[place].is_some() && runs_out[place])
            .collect();
        if short.is_empty() {
            break;
        }
        for place in short {
            let grown = sizes[place]
                .map(|bytes| ((bytes as f64 * (1.0 + growth)) as u64).next_multiple_of(MIB));
            sizes[place] = grown.filter(|&bytes| bytes <= MAX_STRUCTURE_BYTES);
        }
        growth *= 1.5;
    }
    Ok(sizes)
}

/// By structure: whether it runs out of room in any of the cases, with each structure as `change` leaves it.
fn runs_out_of_room(
    runs: Runs,
    cases: &[Plan],
    change: impl Fn(usize, &mut StructureDefinition) + Sync,
) -> Result<Vec<bool>, RunError> {
    let outcomes = on_all_cores(cases.iter().collect(), |case| {
        let mut case = case.for_space_alone();
        for (place, structure) in case.layout.structures.values_mut().enumerate() {
            change(place, structure);
        }
        runs.foresee(&case)
            .map(|foreseen| foreseen.forecasted.outlook.records.structures)
    })?;
    let runs_out = |place: usize| {
        outcomes
            .iter()
            .any(|records| records[place].first_full.is_some())
    };
    Ok((0..cases[0].layout.structures.len())
        .map(runs_out)
        .collect())
}

/// The size with room for chance and for the forecast's error. `peak` is what the structure holds at most.
pub(super) fn with_margin(
    bytes: u64,
    peak: Amount,
    flows: &[(&Flow, bool)],
    control: ControlStorage,
) -> u64 {
    // Sizes that vary make a few long messages count for more.
    let variation = |flow: &Flow| {
        let moment = |power| {
            flow.size
                .0
                .iter()
                .map(|&(length, share)| share * f64::from(elements(length)).powi(power))
                .sum::<f64>()
        };
        moment(2).sqrt() / moment(1)
    };
    let variation = flows
        .iter()
        .map(|(flow, _)| variation(flow))
        .fold(1.0, f64::max);
    let error = if flows.iter().any(|&(_, is_fed)| is_fed) {
        SURGE_ERROR
    } else {
        ERROR
    };
    let share = error + 3.0 * variation / peak.messages.max(1.0).sqrt();
    let mut margin = bytes.saturating_sub(control.0) as f64 * share;
    for (flow, _) in flows
        .iter()
        .filter(|(flow, is_fed)| *is_fed || flow.rate.highest() > 0.0)
    {
        let messages = in_hand(flow);
        margin += (bytes_for(
            messages,
            messages * f64::from(elements(flow.size.mean() as u32).min(64)),
            control,
        ) - control.0) as f64;
    }
    (bytes + margin as u64)
        .max(LEAST_STRUCTURE_BYTES)
        .next_multiple_of(MIB)
}

/// A MAXDEPTH for a queue that the forecast takes to `peak`.
pub(super) fn depth_with_margin(peak: f64, flows: &[(&Flow, bool)]) -> u64 {
    let standing: f64 = flows.iter().map(|(flow, _)| flow.backlog as f64).sum();
    let arrived = (peak - standing).max(0.0);
    let error = if flows.iter().any(|&(_, is_fed)| is_fed) {
        SURGE_ERROR
    } else {
        ERROR
    };
    let moving = flows
        .iter()
        .filter(|(flow, is_fed)| *is_fed || flow.rate.highest() > 0.0);
    let in_hand: f64 = moving.map(|(flow, _)| in_hand(flow)).sum();
    (peak + arrived * error + 3.0 * arrived.sqrt() + in_hand).ceil() as u64
}

/// The least size that holds what the structure and its flows have been seen to hold, times `growth`.
pub(super) fn size_for_peaks(
    structure: &StructureDefinition,
    seen: Option<Room>,
    flows: &[(&Flow, bool)],
    growth: f64,
    control: ControlStorage,
) -> u64 {
    let growth = growth * (1.0 + ERROR);
    let by_structure = seen.map_or(0, |seen| {
        bytes_for(
            seen.entries as f64 * growth,
            seen.elements as f64 * growth,
            control,
        )
    });
    let mut lengths = Vec::new();
    for (flow, _) in flows.iter().filter(|(flow, _)| flow.peak_depth > 0) {
        lengths.extend(
            flow.size
                .0
                .iter()
                .map(|&(length, share)| (length, share * flow.peak_depth as f64 * growth)),
        );
    }
    let by_flows = if lengths.is_empty() {
        0
    } else {
        size_for(structure, &lengths, control).unwrap_or(u64::MAX / 2)
    };
    by_structure.max(by_flows).next_multiple_of(MIB)
}

/// The least size, without automatic alteration, that holds so many messages of each length.
pub(in crate::plan) fn size_for(
    structure: &StructureDefinition,
    lengths: &[(u32, f64)],
    control: ControlStorage,
) -> Option<u64> {
    let total: f64 = lengths.iter().map(|(_, messages)| messages).sum();
    let mixture: Vec<_> = lengths
        .iter()
        .map(|&(length, messages)| (length, messages / total))
        .collect();
    smallest(|size| {
        let structure = StructureDefinition {
            dsexpand: true,
            allowautoalt: false,
            ..sized(structure, size)
        };
        size > control.0 + MIB
            && (total == 0.0 || filled(&structure, control, &mixture).messages >= total)
    })
}

fn in_hand(flow: &Flow) -> f64 {
    CHANCE_DEPTH + f64::from(flow.producers + flow.servers.highest()) * f64::from(flow.batch)
}

/// A structure starts with its entries and elements in a fixed ratio, so the scarcer of the two sets its size.
fn bytes_for(entries: f64, elements: f64, control: ControlStorage) -> u64 {
    let entries = entries.max(elements / STARTING_RATIO).ceil();
    control.adjust(
        Room {
            entries: entries as u64,
            elements: (entries * STARTING_RATIO) as u64,
        }
        .structure_bytes(),
    )
}
