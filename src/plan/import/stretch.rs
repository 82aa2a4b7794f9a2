//! Which stretch of the data the scenario plays.

use super::{
    ClockTime, ImportError, ImportOptions, Period,
    clock::{self, DAY_MS, MINUTE_MS, described},
    counts::GroupCounts,
    grid::Grid,
    hardest_day::hardest_half_hour,
    notes::Notes,
    survey::Survey,
};
use crate::formats::smf::{Interval, SLACK_MS};

/// The longest run that a scenario may have.
const LONGEST_MS: i64 = 30 * DAY_MS;
/// A member whose data covers less of the stretch than this is named.
const NEARLY_ALL: f64 = 0.99;

/// The stretch, in steps of the data's interval.
pub(super) fn choose(
    counts: &GroupCounts,
    survey: &Survey,
    typical: Interval,
    options: &ImportOptions,
    notes: &mut Notes,
) -> Result<Grid, ImportError> {
    let step_ms = tidy(typical.length_ms(), typical.length_ms()).max(1000);
    let all =
        trimmed(survey, survey.coverage.hull().unwrap_or(typical), step_ms).unwrap_or(typical);
    let span = if options.from.or(options.to).is_some() {
        let span = stated(survey, all, step_ms, options, notes)?;
        notes.add(format!(
            "The stretch is {}, of data from {}.",
            described(span),
            described(all)
        ));
        span
    } else if options.period == Period::Average
        || all.length_ms() < DAY_MS + step_ms.min(DAY_MS) / 2
    {
        notes.add(format!(
            "The stretch is all of the data, {}.",
            described(all)
        ));
        all
    } else if step_ms + SLACK_MS >= all.length_ms() {
        notes.add(format!(
            "The data is one interval, {}. The stretch is a day at its rates.",
            described(all)
        ));
        Interval {
            start: all.start,
            end: all.start + DAY_MS,
        }
    } else {
        let (half_hour, why) = hardest_half_hour(counts, survey)?;
        let span = day_around(
            half_hour,
            all,
            Interval::ending(typical.end as f64 / 1e3, step_ms as f64 / 1e3),
        );
        let span = trimmed(survey, span, step_ms).unwrap_or(span);
        notes.add(format!(
            "The data runs from {}. The stretch is the day that needs most, {}: {why}. --from and --to choose another.",
            described(all),
            described(span)
        ));
        span
    };
    note_gaps(counts, survey, span, options, notes);
    Ok(Grid::new(span, step_ms))
}

/// Up to a day of the data that has `grid` in its middle, unless that would add little to it.
pub(super) fn day_of_data_around(survey: &Survey, grid: Grid) -> Option<Grid> {
    let span = grid.span();
    let margin = (DAY_MS - span.length_ms()).max(0) / 2 / grid.step_ms() * grid.step_ms();
    let day = trimmed(
        survey,
        Interval {
            start: span.start - margin,
            end: span.end + margin,
        },
        grid.step_ms(),
    )?;
    (2 * day.length_ms() > 3 * span.length_ms()).then(|| Grid::new(day, grid.step_ms()))
}

/// To the minute if that is within the records' slack, and otherwise to the second.
fn tidy(milliseconds: i64, step_ms: i64) -> i64 {
    let rounded = |unit: i64| (milliseconds + unit / 2).div_euclid(unit) * unit;
    let is_near =
        step_ms >= MINUTE_MS - SLACK_MS && (rounded(MINUTE_MS) - milliseconds).abs() <= SLACK_MS;
    rounded(if is_near { MINUTE_MS } else { 1000 })
}

/// From the first data in `window` to the last, if that is a second or more.
fn trimmed(survey: &Survey, window: Interval, step_ms: i64) -> Option<Interval> {
    let is_substantial = |part: &Interval| step_ms < MINUTE_MS || part.length_ms() > SLACK_MS;
    let hull = survey
        .coverage
        .parts_in(window)
        .filter(is_substantial)
        .reduce(Interval::hull)?;
    let start = tidy(hull.start, step_ms);
    let span = Interval {
        start,
        end: Grid::new(
            Interval {
                start,
                end: i64::MAX / 2,
            },
            step_ms,
        )
        .snap(hull.end),
    };
    Some(Interval {
        start,
        end: tidy(span.end, step_ms),
    })
    .filter(|span| span.length_ms() > 0)
}

fn stated(
    survey: &Survey,
    all: Interval,
    step_ms: i64,
    options: &ImportOptions,
    notes: &mut Notes,
) -> Result<Interval, ImportError> {
    let refusal = |problem: &str| {
        ImportError::Unclear(format!("{problem}; the data runs from {}", described(all)))
    };
    let is_one_day = all.length_ms() < DAY_MS + step_ms / 2;
    let midnight = all.start.div_euclid(DAY_MS) * DAY_MS;
    let in_the_data = |time: ClockTime, earliest: i64| match time.next_from(earliest) {
        _ if !is_one_day => Err(refusal(
            "give --from and --to with their dates, as in 2026-10-30T06:00",
        )),
        instant if instant <= all.end => Ok(instant),
        _ => Ok(time.next_from(midnight)),
    };
    let start = match options.from {
        Some(from) => from
            .instant()
            .map_or_else(|| in_the_data(from, all.start), Ok)?,
        None => all.start,
    };
    let end = match options.to {
        Some(to) if options.from.is_some() => {
            to.instant().unwrap_or_else(|| to.next_from(start + 1))
        }
        Some(to) => to
            .instant()
            .map_or_else(|| in_the_data(to, all.start + 1), Ok)?,
        None => all.end,
    };
    if end <= start && options.from.and(options.to).is_some() {
        return Err(refusal("--to must be later than --from"));
    }
    let window = Some(Interval { start, end }).filter(|window| window.length_ms() > 0);
    let span = window.and_then(|window| trimmed(survey, window, step_ms));
    let span = span.ok_or_else(|| refusal("there is no data between --from and --to"))?;
    if span.length_ms() > LONGEST_MS && options.period != Period::Average {
        return Err(refusal(
            "a scenario runs for at most 30 days, so bring --from and --to closer",
        ));
    }
    if span.start - start >= step_ms || end - span.end >= step_ms {
        notes.add(format!(
            "--from and --to ask for {}, but the data covers only part of that, so the scenario is shorter.",
            described(Interval { start, end })
        ));
    }
    Ok(span)
}

/// The calendar day, moved to lie within the data and to start with one of its intervals.
fn day_around(half_hour: Interval, all: Interval, typical: Interval) -> Interval {
    let midnight = half_hour.start.div_euclid(DAY_MS) * DAY_MS;
    let step_ms = typical.length_ms().clamp(1, DAY_MS);
    let since_interval = (midnight - tidy(typical.end, step_ms)).rem_euclid(step_ms);
    let start = (midnight - since_interval)
        .min(all.end - DAY_MS)
        .max(all.start);
    Interval {
        start,
        end: start + DAY_MS,
    }
}

fn note_gaps(
    counts: &GroupCounts,
    survey: &Survey,
    span: Interval,
    options: &ImportOptions,
    notes: &mut Notes,
) {
    let gaps = survey.coverage.gaps_in(span);
    let missing = clock::duration(
        gaps.iter()
            .map(|gap| tidy(gap.length_ms(), MINUTE_MS))
            .sum(),
    );
    let opening = match options.period {
        Period::Average => format!("The average leaves out the {missing} that have no data:"),
        Period::Peak => {
            format!(
                "Assumed: in the {missing} that have no data, rates run from those before to those after:"
            )
        }
    };
    notes.add_list(&opening, gaps.into_iter().map(described));

    let covered_s = survey.coverage.seconds_in(span);
    let members = counts.members().iter().zip(&survey.member_coverage);
    let partial =
        members.filter(|(_, own)| !own.is_empty() && own.seconds_in(span) < NEARLY_ALL * covered_s);
    notes.add_list(
        "Assumed: a member was idle for the part of the stretch which its data does not cover:",
        partial.map(|(member, _)| &member.name),
    );
}
