//! The views of a sizing.

use std::io;

use super::{
    Document, Report,
    chart::{Axis, Chart, Rule, Series, Unit},
    clock::RunClock,
    figures::{self, bytes, count, time},
    inputs,
    only::Names,
    page::Page,
    policy,
    sealed::{Pages, Views},
    sheet::{self, Cell, Column},
};
use crate::{
    model::{
        text::{abridged, printable},
        units::MIB,
    },
    plan::{LayoutSizing, Refusal, Sizing, StructureSizing},
};

const MAX_QUEUES: usize = 8;

impl Report for Sizing {}
impl Document for Sizing {}

impl Views for Sizing {
    fn text(&self) -> String {
        self.page().into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        if self.layouts.is_empty() {
            let columns: [Column<&Self>; 5] = [
                ("structure_bytes", |one| Cell::value(one.structure_bytes)),
                ("messages", |one| Cell::value(one.messages)),
                ("entries", |one| Cell::value(one.entries)),
                ("elements", |one| Cell::value(one.elements)),
                ("data_set_bytes", |one| Cell::value(one.data_set_bytes)),
            ];
            return sheet::write(out, &columns, [self].into_iter());
        }
        let columns: [Column<(&LayoutSizing, &StructureSizing)>; 10] = [
            ("layout", |row| Cell::text(&row.0.name)),
            ("structure", |row| Cell::text(&row.1.name)),
            ("current_bytes", |row| Cell::value(row.1.current_bytes)),
            ("structure_bytes", |row| {
                Cell::optional(row.1.structure_bytes)
            }),
            ("messages", |row| Cell::value(row.1.messages)),
            ("data_set_bytes", |row| Cell::value(row.1.data_set_bytes)),
            ("first_refused_s", |row| {
                Cell::optional(first_refusal(row.1).map(|first| first.after_s))
            }),
            ("limit", |row| {
                Cell::text(first_refusal(row.1).map_or("", |first| &first.limit))
            }),
            ("queue", |row| {
                Cell::text(first_refusal(row.1).map_or("", |first| &first.queue))
            }),
            ("outage_starts_s", |row| Cell::value(row.1.outage_starts_s)),
        ];
        let rows = self
            .layouts
            .iter()
            .flat_map(|layout| layout.structures.iter().map(move |one| (layout, one)));
        sheet::write(out, &columns, rows)
    }
}

impl Pages for Sizing {
    fn title(&self) -> String {
        "Structure sizes".to_owned()
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        match &self.profile {
            None => one_structure(&mut page, self),
            Some(profile) => {
                page.paragraph(
                    "",
                    &format!("Modelled for profile {profile}: {}.", self.question),
                );
                page.heading("Answer");
                for layout in &self.layouts {
                    page.paragraph("  ", &verdict(layout));
                }
                for layout in &self.layouts {
                    page.chart(filling(layout));
                }
                page.start_details();
                let most_queues = if self.only.is_empty() {
                    MAX_QUEUES
                } else {
                    usize::MAX
                };
                for layout in &self.layouts {
                    details(&mut page, layout, most_queues);
                }
            }
        }
        page.caveats(&self.notes, &self.assumptions);
        page.start_appendix();
        for layout in &self.layouts {
            policy::diff(
                &mut page,
                &format!("The policy's diff for {}", layout.name),
                &layout.policy_diff,
            );
        }
        if !self.layouts.is_empty() {
            inputs::write(
                &mut page,
                self.layouts
                    .iter()
                    .map(|layout| (layout.name.as_str(), &layout.inputs)),
            );
        }
        page
    }

    fn keep_only(&mut self, names: &mut Names) {
        self.only = names.patterns();
        for layout in &mut self.layouts {
            layout
                .queues
                .retain(|queue| names.choose([&queue.application, &queue.name, &queue.structure]));
            let queues = &layout.queues;
            layout
                .structures
                .retain(|one| queues.iter().any(|queue| queue.structure == one.name));
        }
    }
}

fn one_structure(page: &mut Page, sizing: &Sizing) {
    let size = format!(
        "SIZE({}M), or {}",
        sizing.structure_bytes.div_ceil(MIB),
        bytes(sizing.structure_bytes as f64)
    );
    let answer = match sizing.messages {
        0 => format!("{size}, is enough for {}.", sizing.question),
        messages => format!(
            "{size}, holds {} {}.",
            count(messages as f64),
            sizing.question
        ),
    };
    page.paragraph("", &answer);
    let room = format!(
        "It has {} entries and {} elements.",
        count(sizing.entries as f64),
        count(sizing.elements as f64)
    );
    page.paragraph("", &format!("{room} These figures are modelled."));
    if sizing.data_set_bytes > 0 {
        page.paragraph(
            "",
            &format!(
                "The members' data sets hold {} in all.",
                bytes(sizing.data_set_bytes as f64)
            ),
        );
    }
}

fn refusal(structure: &StructureSizing, refusal: &Refusal) -> String {
    let Refusal {
        after_s,
        limit,
        queue,
        neighbours,
        ..
    } = refusal;
    let when = if *after_s > 0.0 {
        format!("after {}", time(*after_s))
    } else {
        "at once".to_owned()
    };
    let what = match limit.as_str() {
        "MAXDEPTH" => format!("{queue} reaches its MAXDEPTH (2053)"),
        "SMDS" => format!(
            "a data set of {} is full (2192), mostly with {queue}",
            structure.name
        ),
        _ => format!(
            "{} runs out of {limit} (2192), mostly through {queue}",
            structure.name
        ),
    };
    let others = abridged(neighbours.clone(), 3, ", ");
    format!(
        "{when} {what}{}",
        if others.is_empty() {
            others
        } else {
            format!(", which also stops {others}")
        }
    )
}

fn needed(structure: &StructureSizing) -> String {
    structure
        .structure_bytes
        .map_or("over 1 TiB".to_owned(), |size| bytes(size as f64))
}

fn first_refusal(structure: &StructureSizing) -> Option<&Refusal> {
    structure
        .drain_refusal
        .as_ref()
        .or(structure.refusals.first())
}

fn verdict(layout: &LayoutSizing) -> String {
    let refusals = layout
        .structures
        .iter()
        .filter_map(|structure| Some((structure, first_refusal(structure)?)));
    // One in the drain is real, and one after the outage's end comes only if the servers stay away.
    let is_real = |of: &StructureSizing| {
        of.drain_refusal.is_some()
            || of
                .fullness
                .last()
                .zip(of.refusals.first())
                .is_some_and(|(end, first)| first.after_s < end[0])
    };
    let first = refusals
        .filter(|(of, _)| layout.survives || is_real(of))
        .min_by(|a, b| a.1.after_s.total_cmp(&b.1.after_s));
    let name = format!("Layout {}", layout.name);
    let outcome = match first {
        None if layout.survives => format!("{name} rides it out."),
        None => format!(
            "{name} does NOT ride it out: it refuses puts for lack of room, by chance or after a failure."
        ),
        Some((of, first)) if layout.survives => format!(
            "{name} rides it out. If it went on, {}.",
            refusal(of, first)
        ),
        Some((of, first)) => format!(
            "{name} does NOT ride it out: {}{}. {}",
            if of.drain_refusal.is_some() {
                "with the servers back, "
            } else {
                ""
            },
            refusal(of, first),
            remedy(layout, of, first)
        ),
    };
    let is_short = |one: &&StructureSizing| {
        one.is_for_seen_peak && one.structure_bytes > Some(one.current_bytes)
    };
    let outcome = match layout
        .structures
        .iter()
        .find(is_short)
        .filter(|_| layout.survives)
    {
        Some(one) => format!(
            "{outcome} But {} is too small for the peak that was seen.",
            one.name
        ),
        None => outcome,
    };
    if layout
        .structures
        .iter()
        .any(|one| one.structure_bytes.is_none())
    {
        return format!("{outcome} No size is enough.");
    }
    let [today, advised] =
        [layout.current_facility_bytes, layout.facility_bytes].map(|size| bytes(size as f64));
    let copies = if layout.inputs.structures.iter().any(|one| one.duplex) {
        ", second copies included,"
    } else {
        ""
    };
    let misfit = layout
        .misfit
        .as_ref()
        .map(|misfit| format!(" That does NOT fit the facilities: {misfit}."));
    format!(
        "{outcome} In all{copies} the layout has {today} and needs {advised}.{}",
        misfit.unwrap_or_default()
    )
}

fn filling(layout: &LayoutSizing) -> Chart {
    let series = layout.structures.iter().map(|one| Series {
        name: one.name.clone(),
        points: one.fullness.clone(),
    });
    let axes = [
        Axis::new("time since the servers stopped", Unit::Seconds),
        Axis::new("in use", Unit::Share),
    ];
    let caption = format!("Today's structures filling, in {}", layout.name);
    Chart::lines(
        &caption,
        axes,
        series.collect(),
        vec![Rule::AtY("full", 1.0)],
    )
}

/// MAXDEPTH is a limit that no size lifts.
fn remedy(layout: &LayoutSizing, structure: &StructureSizing, first: &Refusal) -> String {
    let sizes = format!(
        "{} has {} and needs {}.",
        structure.name,
        bytes(structure.current_bytes as f64),
        needed(structure)
    );
    let is_too_small = structure
        .structure_bytes
        .is_none_or(|size| size > structure.current_bytes);
    let queue = layout.queues.iter().find(|queue| queue.name == first.queue);
    match (first.limit.as_str(), queue) {
        ("MAXDEPTH", Some(queue)) => format!(
            "Raise its MAXDEPTH from {} to {}.{}",
            count(queue.maxdepth as f64),
            count(queue.maxdepth_needed as f64),
            if is_too_small {
                format!(" Then {sizes}")
            } else {
                String::new()
            }
        ),
        ("SMDS", _) => format!(
            "Let each member's data set grow to {}. {sizes}",
            bytes(structure.data_set_bytes as f64)
        ),
        _ => sizes,
    }
}

fn details(page: &mut Page, layout: &LayoutSizing, most_queues: usize) {
    page.heading(&format!("Layout {}", layout.name));
    let mut structures: Vec<_> = layout.structures.iter().collect();
    let first_refused =
        |one: &StructureSizing| first_refusal(one).map_or(f64::INFINITY, |first| first.after_s);
    structures.sort_by(|a, b| first_refused(a).total_cmp(&first_refused(b)));
    let structures = structures.into_iter().map(|one| {
        vec![
            one.name.clone(),
            bytes(one.current_bytes as f64),
            needed(one),
            RunClock::of(&layout.inputs).short(one.outage_starts_s),
            count(one.messages as f64),
            if one.data_set_bytes > 0 {
                bytes(one.data_set_bytes as f64)
            } else {
                String::new()
            },
            first_refusal(one)
                .map(|first| time(first.after_s))
                .unwrap_or_default(),
            first_refusal(one)
                .map(|first| printable(&first.limit))
                .unwrap_or_default(),
        ]
    });
    let header = [
        "structure",
        "today",
        "needed",
        "worst start",
        "messages",
        "each data set",
        "first refusal",
        "limit",
    ];
    page.table(&header, 1, &structures.collect::<Vec<_>>());
    let for_peaks: Vec<_> = layout
        .structures
        .iter()
        .filter(|one| one.is_for_seen_peak)
        .map(|one| one.name.clone())
        .collect();
    if !for_peaks.is_empty() {
        let names = abridged(for_peaks, 8, ", ");
        page.paragraph(
            "  ",
            &format!("The peaks seen at the site need more than this outage does, and set the size of {names}."),
        );
    }
    let later = layout.structures.iter().filter_map(|one| {
        Some(format!(
            "The next limit: {}.",
            refusal(one, one.refusals.get(1)?)
        ))
    });
    page.list("  ", &later.collect::<Vec<_>>(), 2);
    page.gap();
    queues(page, layout, most_queues);
    match layout.simulated_refusals {
        Some(0) => {
            let detail = figures::detail([layout.detail].into_iter());
            page.paragraph(
                "  ",
                &format!(
                    "Run through the drain at these sizes and depths, {detail}, no put was refused."
                ),
            );
        }
        Some(puts) => page.paragraph(
            "  ",
            &format!(
                "Run at these sizes, {} puts were REFUSED.",
                count(puts as f64)
            ),
        ),
        None => {}
    }
    policy::changes(
        page,
        &format!("Changes to the CFRM policy for {}", layout.name),
        &layout.policy_changes,
    );
}

fn queues(page: &mut Page, layout: &LayoutSizing, most: usize) {
    let mut queues: Vec<_> = layout.queues.iter().collect();
    queues.sort_by_key(|queue| {
        std::cmp::Reverse((queue.maxdepth_needed > queue.maxdepth, queue.depth))
    });
    // Each application's first comes before any second.
    let mut turns = std::collections::BTreeMap::<_, usize>::new();
    queues.sort_by_cached_key(|queue| {
        let turn = turns.entry(&queue.application).or_default();
        *turn += 1;
        *turn
    });
    let rows = queues.iter().take(most).map(|queue| {
        let raised =
            (queue.maxdepth_needed > queue.maxdepth).then(|| count(queue.maxdepth_needed as f64));
        let drain = queue.drain_s.map_or("never".to_owned(), time);
        let peak = (queue.peak_depth > queue.depth).then(|| count(queue.peak_depth as f64));
        vec![
            queue.name.clone(),
            count(queue.depth as f64),
            peak.unwrap_or_default(),
            raised.unwrap_or_default(),
            drain,
        ]
    });
    page.table(
        &[
            "queue",
            "depth at the end",
            "deepest",
            "raise MAXDEPTH to",
            "time to drain",
        ],
        1,
        &rows.collect::<Vec<_>>(),
    );
    let takes_no_time = |queue: &str| {
        let mut flows = layout.inputs.flows.iter();
        flows.any(|flow| flow.queue == queue && flow.servers > 0 && flow.service_s == 0.0)
    };
    if queues
        .iter()
        .take(most)
        .any(|queue| takes_no_time(&queue.name))
    {
        page.paragraph("  ", "Servers that have no service time in the scenario drain as fast as MQ allows. Real ones take longer.");
    }
    if queues.len() > most {
        page.paragraph(
            "  ",
            &format!(
                "{} more are in the JSON, and --only NAME shows an application's.",
                queues.len() - most
            ),
        );
    }
}
