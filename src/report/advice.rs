//! The views of a piece of advice.

use std::{collections::BTreeSet, io};

use super::{
    Document, Report,
    applications::{self, FlowOutages, Party},
    exposure::{self, Exposed},
    figures::{self, bytes, count, time},
    inputs,
    only::Names,
    page::Page,
    policy,
    sealed::{Pages, Views},
    sheet::{self, Cell, Column},
};
use crate::plan::{Advice, Assessment, FlowAssessment, Step};

const MAX_PARTIES: usize = 8;

impl Report for Advice {}
impl Document for Advice {}

impl Views for Advice {
    fn text(&self) -> String {
        self.page().into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let columns: [Column<(&Assessment, &FlowAssessment)>; 12] = [
            ("layout", |row| Cell::text(&row.0.name)),
            ("flow", |row| Cell::text(&row.1.name)),
            ("outage_s", |row| Cell::optional(row.1.outage_s)),
            ("outage_low_s", |row| {
                Cell::optional(row.1.outage_range_s.map(|[low, _]| low))
            }),
            ("outage_target_s", |row| {
                Cell::optional(row.1.outage_target_s)
            }),
            ("lost", |row| Cell::value(row.1.lost)),
            ("puts_held_up", |row| Cell::optional(row.1.puts_held_up)),
            ("put_s", |row| Cell::value(row.1.put_s)),
            ("facility_bytes", |row| Cell::value(row.0.facility_bytes)),
            ("backup_log_bytes_an_hour", |row| {
                Cell::value(row.0.backup_log_bytes_an_hour)
            }),
            ("application", |row| Cell::text(&row.1.application)),
            ("dropped", |row| Cell::value(row.1.dropped)),
        ];
        sheet::write(
            out,
            &columns,
            sides(self).flat_map(|side| side.flows.iter().map(move |flow| (side, flow))),
        )
    }
}

impl Pages for Advice {
    fn title(&self) -> String {
        format!("Layout advice: {}", self.scenario)
    }

    fn page(&self) -> Page {
        let flows = flow_outages(self);
        let gathered = applications::gathered(&flows);
        let is_by_flow = applications::are_few(&flows);
        let exposed: Vec<_> = sides(self).filter_map(exposed).collect();
        let mut page = Page::default();
        heading(&mut page, self);
        page.answer(answer(self, &gathered));
        for change in &self.changes {
            page.paragraph("  - ", change);
        }
        for obstacle in &self.obstacles {
            page.paragraph("  ", obstacle);
        }
        let reading = reading(self);
        if !reading.is_empty() {
            page.paragraph("  ", &reading);
        }
        let layouts: Vec<_> = sides(self).map(|side| side.name.as_str()).collect();
        page.chart(applications::chart(&gathered, &layouts, is_by_flow));
        exposure::charts(&mut page, &exposed);
        if self.proposal.is_some() {
            page.heading("What gets worse");
            for cost in &self.worse {
                page.paragraph("  - ", cost);
            }
            if self.worse.is_empty() {
                page.paragraph("  ", "Nothing that plexq models.");
            }
        }

        page.start_details();
        if !self.only.is_empty() {
            table(&mut page, self, "flow", &applications::by_flow(&flows));
        } else {
            let subject = if is_by_flow { "flow" } else { "application" };
            table(
                &mut page,
                self,
                subject,
                &gathered[..gathered.len().min(MAX_PARTIES)],
            );
            if gathered.len() > MAX_PARTIES {
                let rest = gathered.len() - MAX_PARTIES;
                page.paragraph(
                    "  ",
                    &format!("{rest} more are in the JSON and the CSV, and --only NAME shows any."),
                );
            }
        }
        policy::changes(
            &mut page,
            "Changes to the CFRM policy",
            &self.policy_changes,
        );
        if self.proposal.is_some() {
            page.paragraph(
                "  ",
                "The policy, the migration and the way back are the files of --out.",
            );
        }
        page.caveats(&self.notes, &self.assumptions);

        page.start_appendix();
        exposure::table(&mut page, &exposed, usize::MAX);
        costs(&mut page, self);
        policy::diff(&mut page, "The policy's diff", &self.policy_diff);
        steps(&mut page, "Migration", &self.steps);
        steps(&mut page, "The way back", &self.way_back);
        inputs::write(
            &mut page,
            sides(self).map(|side| (side.name.as_str(), &side.inputs)),
        );
        page
    }

    /// The changes stay those of the whole layout.
    fn keep_only(&mut self, names: &mut Names) {
        self.only = names.patterns();
        let mut chosen = BTreeSet::new();
        for flow in sides(self).flat_map(|side| &side.flows) {
            if names.choose([&flow.application, &flow.name, &flow.queue, &flow.structure]) {
                chosen.insert(flow.name.clone());
            }
        }
        for side in [&mut self.today].into_iter().chain(&mut self.proposal) {
            side.flows.retain(|flow| chosen.contains(&flow.name));
        }
    }
}

fn heading(page: &mut Page, advice: &Advice) {
    let Advice {
        scenario,
        profile,
        seed,
        failure,
        ..
    } = advice;
    let detail = figures::detail(sides(advice).map(|side| side.detail));
    let moments = exposure::worst_moments(
        sides(advice).map(|side| (side.name.as_str(), &side.inputs, side.worst_at_s)),
    );
    let text = format!(
        "Scenario {scenario}, modelled for profile {profile} with seed {seed}: {failure}. The figures are from the runs \
         that compare makes, {detail}. {}",
        moments.unwrap_or_default()
    );
    page.paragraph("", &text);
    if !advice.only.is_empty() {
        let names = advice.only.join(", ");
        page.paragraph(
            "",
            &format!("Only {names} is shown, but the changes serve every flow's target."),
        );
    }
}

fn exposed(side: &Assessment) -> Option<Exposed<'_>> {
    Some(Exposed {
        layout: &side.name,
        inputs: &side.inputs,
        exposure: side.exposure.as_ref()?,
        worst_at_s: side.worst_at_s,
    })
}

fn flow_outages(advice: &Advice) -> Vec<FlowOutages<'_>> {
    let outage = |side: &Assessment, place: usize| {
        side.flows
            .get(place)
            .map_or(0.0, |flow| flow.outage_s.unwrap_or(f64::INFINITY))
    };
    let described = advice
        .today
        .flows
        .iter()
        .enumerate()
        .map(|(place, flow)| FlowOutages {
            name: &flow.name,
            application: &flow.application,
            queue: &flow.queue,
            persistent: flow.persistent,
            weight: flow.put as f64,
            outages: sides(advice).map(|side| outage(side, place)).collect(),
        });
    described.collect()
}

fn flows_of<'a>(
    side: &'a Assessment,
    party: &'a Party,
) -> impl Iterator<Item = &'a FlowAssessment> + Clone {
    party
        .flows
        .iter()
        .filter_map(|&place| side.flows.get(place))
}

fn answer(advice: &Advice, parties: &[Party]) -> Vec<String> {
    let mut sentences = Vec::new();
    for (place, side) in sides(advice).enumerate() {
        let outages = applications::who_is_out(parties, place)
            .unwrap_or_else(|| "no queue has an outage".to_owned());
        let total = |figure: fn(&FlowAssessment) -> u64| {
            count(side.flows.iter().map(|flow| figure(flow) as f64).sum())
        };
        let lost = total(|flow| flow.lost);
        let dropped = total(|flow| flow.dropped);
        let counts = if side.meets_same_load_as(&advice.today) {
            format!(" (messages lost: {lost}; puts dropped: {dropped})")
        } else {
            String::new()
        };
        sentences.push(format!(
            "{}, {outages}{counts}.",
            applications::opening(&side.name)
        ));
    }
    sentences.push(verdict(advice, parties));
    sentences
}

/// What a reader needs to weigh the answer: the targets, and how sure today's longest outage is.
fn reading(advice: &Advice) -> String {
    let flows = &advice.today.flows;
    let mut targets: Vec<_> = flows
        .iter()
        .filter_map(|flow| flow.outage_target_s)
        .collect();
    targets.sort_by(f64::total_cmp);
    targets.dedup();
    let mut sentences = Vec::new();
    match targets[..] {
        [] => {}
        [only] => sentences.push(format!("The target is {}.", time(only))),
        [least, .., most] => sentences.push(format!(
            "The targets are {} to {}.",
            time(least),
            time(most)
        )),
    }
    let ranges = flows.iter().filter_map(|flow| flow.outage_range_s);
    let longest = ranges.max_by(|a, b| a[1].total_cmp(&b[1]));
    if let Some([low, high]) = longest.filter(|[low, high]| low < high) {
        sentences.push(format!(
            "Outages are the slow end of a modelled range; the longest may be {} in place of {}.",
            time(low),
            time(high)
        ));
    }
    if !sides(advice).all(|side| side.meets_same_load_as(&advice.today)) {
        sentences.push(
            "Lost and dropped messages are today's only, since the proposal fails under another load; give the event a \
             time to compare them."
                .to_owned(),
        );
    }
    sentences.extend(advice.today.operator_delay_s.map(|delay| {
        format!(
            "Where recovery is not automatic, an operator is taken to act after {}.",
            time(delay)
        )
    }));
    sentences.join(" ")
}

fn costs(page: &mut Page, advice: &Advice) {
    page.heading("Costs");
    let rows = sides(advice).map(|side| {
        vec![
            side.name.clone(),
            side.inputs.structures.len().to_string(),
            bytes(side.facility_bytes as f64),
            side.inputs.backup_every_s.map(time).unwrap_or_default(),
            bytes(side.backup_log_bytes_an_hour as f64),
        ]
    });
    let header = [
        "layout",
        "structures",
        "facility memory",
        "backup every",
        "backups' log an hour",
    ];
    page.table(&header, 1, &rows.collect::<Vec<_>>());
}

fn steps(page: &mut Page, heading: &str, steps: &[Step]) {
    if !steps.is_empty() {
        page.heading(heading);
    }
    for (number, step) in (1..).zip(steps) {
        page.paragraph(&format!("  {number}. "), &step.text);
        page.code(&step.items.join("\n"));
        page.code(&step.mqsc);
    }
}

fn sides(advice: &Advice) -> impl Iterator<Item = &Assessment> {
    [&advice.today].into_iter().chain(&advice.proposal)
}

fn verdict(advice: &Advice, parties: &[Party]) -> String {
    let missing = |side: &Assessment| {
        let missing = parties
            .iter()
            .filter(|party| flows_of(side, party).any(FlowAssessment::misses));
        applications::named(missing.map(|party| party.label.as_str()))
    };
    let effort = match applications::named(advice.applications_to_change.iter().map(String::as_str))
    {
        names if names.is_empty() => "with no change to any application".to_owned(),
        names => format!("for which the programs of {names} must change"),
    };
    let name = &advice.today.name;
    let today = missing(&advice.today);
    let has_targets = advice
        .today
        .flows
        .iter()
        .any(|flow| flow.outage_target_s.is_some());
    match (advice.proposal.as_ref().map(missing), today.is_empty()) {
        (None, true) if !has_targets && !advice.obstacles.is_empty() => {
            format!(
                "Layout {name} has flows that wait needlessly for a recovery, but it cannot be improved as things stand."
            )
        }
        (None, true) if has_targets => {
            format!("Layout {name} is already right: it meets every outage target.")
        }
        (None, true) => format!(
            "Layout {name} is already right: no flow has an outage target, and none could be spared its wait for a recovery."
        ),
        (None, false) if !advice.obstacles.is_empty() => {
            format!(
                "Layout {name} MISSES the targets of {today}, and it cannot be improved as things stand."
            )
        }
        (None, false) => {
            format!(
                "Layout {name} MISSES the targets of {today}, and no change that plexq knows would help."
            )
        }
        (Some(still), _) if !still.is_empty() => {
            format!(
                "These changes to {name}, {effort}, help, but still MISS the targets of {still}:"
            )
        }
        (Some(_), false) => {
            format!("These changes, {effort}, meet the targets of {today}, which are MISSED today:")
        }
        (Some(_), true) if has_targets => {
            format!("Layout {name} meets its targets, but needs these changes, {effort}:")
        }
        (Some(_), true) => {
            format!(
                "No flow has an outage target, so these changes, {effort}, only remove needless waits and errors:"
            )
        }
    }
}

/// One row for each party, with today's figure and then the proposal's where they differ.
fn table(page: &mut Page, advice: &Advice, subject: &str, parties: &[Party]) {
    let mut rows = Vec::new();
    for party in parties {
        let total = |figure: fn(&FlowAssessment) -> u64| {
            let comparable = sides(advice).filter(|side| side.meets_same_load_as(&advice.today));
            let mut totals: Vec<_> = comparable
                .map(|side| count(flows_of(side, party).map(|flow| figure(flow) as f64).sum()))
                .collect();
            totals.dedup();
            totals.join(" to ")
        };
        let mut row = vec![party.label.clone()];
        for side in sides(advice) {
            let ranges =
                flows_of(side, party).map(|flow| flow.outage_range_s.unwrap_or([f64::INFINITY; 2]));
            let [low, high] = ranges
                .max_by(|a, b| a[1].total_cmp(&b[1]))
                .unwrap_or_default();
            let mark = if flows_of(side, party).any(FlowAssessment::misses) {
                "MISSES "
            } else {
                ""
            };
            row.push(format!("{mark}{}", figures::range(low, high, time)));
        }
        let targets = flows_of(&advice.today, party).filter_map(|flow| flow.outage_target_s);
        row.push(targets.reduce(f64::min).map(time).unwrap_or_default());
        row.push(total(|flow| flow.lost));
        row.push(total(|flow| flow.dropped));
        rows.push(row);
    }
    let mut header = vec![subject];
    header.extend(sides(advice).map(|side| side.name.as_str()));
    header.extend(["target", "lost", "dropped"]);
    page.heading(&format!("Outage by {subject}, worst first"));
    page.table(&header, 1, &rows);
    page.paragraph("  ", "A range runs from logs read in parallel to logs read in turn. Targets are held to the slow end.");
}
