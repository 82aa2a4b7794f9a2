//! What a row of each kind of file adds to the statistics.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{
    Count, Interval, Kind, LOG_PAGE_BYTES, Member, Membership, Source, Statistics, Timed, Traffic,
    member::QueueUse,
    sheet::{Column, Header, Row},
    traffic::TrafficColumns,
};
use crate::{
    formats::diagnostic::Diagnostic,
    model::{
        layout::MAX_QUEUES,
        name::{ADMIN_STRUCTURE, MemberName},
    },
};

const MAX_QUEUE_MANAGERS: usize = 1000;
const MAX_STRUCTURES_SEEN: usize = 1000;
/// `Interval_Duration` is in whole seconds, so 0 stands for less than one.
const BRIEFEST_INTERVAL_S: f64 = 0.5;
const PRIVATE_DISPOSITIONS: [&str; 4] = ["QMgr", "Private", "Copy", "Group"];

type Take = Box<dyn Fn(&mut Statistics, &Row) -> Result<(), Diagnostic>>;

/// The columns that every file has.
#[derive(Clone, Copy)]
struct Common {
    written: [Column; 2],
    member: Column,
    group: Option<Column>,
}

pub(super) fn reader_of(
    kind: Kind,
    header: &Header,
    statistics: &mut Statistics,
) -> Result<Take, Diagnostic> {
    let [date, time, member] = header.columns(["Date", "Time", "QMgr"])?;
    let common = Common {
        written: [date, time],
        member,
        group: header.optional("QSG"),
    };
    let mut noting_lacks = |columns: TrafficColumns| {
        statistics
            .lacks
            .extend(columns.lacks().into_iter().map(|lack| (kind, lack)));
        columns
    };
    match kind {
        Kind::Tasks => tasks(header, common),
        Kind::TaskQueues => task_queues(
            header,
            common,
            noting_lacks(TrafficColumns::of_accounting(header)?),
        ),
        Kind::Queues => queues(
            header,
            common,
            noting_lacks(TrafficColumns::of_statistics(header)?),
        ),
        Kind::Structures => structures(header, common),
        Kind::Log => log(header, common),
        Kind::Other => Ok(Box::new(|_, _| Ok(()))),
    }
}

/// A task's own times are on another clock than the record's, so only their difference is used.
fn tasks(header: &Header, common: Common) -> Result<Take, Diagnostic> {
    let [key, start_date, start_time, end_date, end_time] = header.columns([
        "Correl",
        "WTAS_Interval_Start (DATE)",
        "WTAS_Interval_Start (TIME)",
        "WTAS_Interval_End (DATE)",
        "WTAS_Interval_End (TIME)",
    ])?;
    Ok(Box::new(move |statistics, row| {
        let Some(own_times) = span(row, [start_date, start_time, end_date, end_time])? else {
            return Ok(());
        };
        let interval = Interval::ending(common.written(row)?, own_times.seconds());
        let member = common.member(statistics, row)?;
        statistics.members[member].add_task(row.text(key), interval);
        Ok(())
    }))
}

fn task_queues(
    header: &Header,
    common: Common,
    columns: TrafficColumns,
) -> Result<Take, Diagnostic> {
    let [name, scope] = header.columns(["Base_Name", "Scope"])?;
    let structure = header.optional("CF_Structure");
    let key = header.optional("Correlation");
    let handle_times = header
        .columns(["Open (DATE)", "Open (TIME)", "Close (DATE)", "Close (TIME)"])
        .ok();
    Ok(Box::new(move |statistics, row| {
        let traffic = columns.read(row)?;
        let place = common.member(statistics, row)?;
        if traffic.all_puts() + traffic.gets == 0.0 {
            return Ok(());
        }
        let is_shared = is_shared(row, scope)?;
        let Some(queue) = statistics.queue(row, name, is_shared, &traffic)? else {
            return Ok(());
        };

        let member = &mut statistics.members[place];
        if member.task_span.is_none()
            && let Some(handle_times) = handle_times
            && let Some(open) = span(row, handle_times)?
        {
            member.open_span = Some(member.open_span.map_or(open, |span| span.hull(open)));
        }
        let instant = (common.written(row)? * 1e3).round() as i64;
        let task = key.map_or("", |key| row.text(key));
        let hash =
            FxBuildHasher.hash_one((task, traffic.all_puts().to_bits(), traffic.gets.to_bits()));
        let interval = member.interval_of_task(task, instant);
        let usage = usage(member, (queue, is_shared), row, structure);
        if !usage.extracts.admit(statistics.extract, instant, hash) {
            member.repeated_puts += traffic.all_puts();
            return Ok(());
        }
        statistics.keep(
            row,
            &Count {
                member: place,
                queue,
                is_shared,
                source: Source::Accounting,
                interval,
                traffic,
            },
        )
    }))
}

fn queues(header: &Header, common: Common, columns: TrafficColumns) -> Result<Take, Diagnostic> {
    let [name, disposition, duration] =
        header.columns(["Queue", "Queue_Disp", "Interval_Duration"])?;
    let structure = header.optional("Structure");
    Ok(Box::new(move |statistics, row| {
        let traffic = columns.read(row)?;
        let is_shared = is_shared(row, disposition)?;
        let queue = statistics.queue(row, name, is_shared, &traffic)?;
        let interval = Interval::ending(
            common.written(row)?,
            seconds(row, duration)?.max(BRIEFEST_INTERVAL_S),
        );
        let place = common.member(statistics, row)?;
        let member = &mut statistics.members[place];
        member.statistics.add(interval);
        let Some(queue) = queue else {
            if traffic.puts[1] > 0.0 {
                member.add_private_log(statistics.extract, interval, traffic.log_bytes(1.0));
            }
            return Ok(());
        };
        let usage = usage(member, (queue, is_shared), row, structure);
        if columns.counts_puts() {
            if usage.counted.contains(interval) {
                member.repeated_puts += traffic.all_puts();
                return Ok(());
            }
            usage.counted.add(interval);
        }
        statistics.keep(
            row,
            &Count {
                member: place,
                queue,
                is_shared,
                source: Source::Statistics,
                interval,
                traffic,
            },
        )
    }))
}

fn usage<'a>(
    member: &'a mut Member,
    queue: (usize, bool),
    row: &Row,
    structure: Option<Column>,
) -> &'a mut QueueUse {
    let (_, is_shared) = queue;
    let usage = member.queues.entry(queue).or_default();
    if let Some(structure) = structure.filter(|_| is_shared && usage.structure.is_empty()) {
        row.text(structure).clone_into(&mut usage.structure);
    }
    usage
}

fn structures(header: &Header, common: Common) -> Result<Take, Diagnostic> {
    let [name] = header.columns(["Structure_Name"])?;
    let entries = header.optional("Max_In_Use_Entries");
    let elements = header.optional("Max_In_Use_Elements");
    let full = header.optional("Structure_Full");
    let requests = ["IXLLSTE", "IXLLSTM"].map(|kind| {
        header
            .columns([
                &format!("{kind}_Calls"),
                &format!("{kind}_Calls_Time(S)"),
                &format!("{kind}_Calls_Time(US)"),
            ])
            .ok()
    });
    Ok(Box::new(move |statistics, row| {
        let entries = row.maybe_count(entries)?.unwrap_or(0);
        let elements = row.maybe_count(elements)?.unwrap_or(0);
        let times_full = row.maybe_count(full)?.unwrap_or(0);
        let place = common.member(statistics, row)?;
        let member = &mut statistics.members[place];
        for columns in requests {
            add_timed(&mut member.requests, row, columns)?;
        }
        let name = row.text(name);
        if name != ADMIN_STRUCTURE && member.structures.len() < MAX_STRUCTURES_SEEN {
            let is_news = times_full > 0
                && member
                    .found_full
                    .insert((Interval::ending(common.written(row)?, 0.0), name.to_owned()));
            let seen = member.structures.entry(name.to_owned()).or_default();
            seen.entries = seen.entries.max(entries);
            seen.elements = seen.elements.max(elements);
            seen.times_full = seen
                .times_full
                .saturating_add(if is_news { times_full } else { 0 });
        }
        Ok(())
    }))
}

/// `Log_CI` would count both copies of the log, and pages that were written again.
fn log(header: &Header, common: Common) -> Result<Take, Diagnostic> {
    let [pages, duration] = header.columns(["Active_Log_CI", "Interval_Duration"])?;
    let page_writes = header
        .columns([
            "IO_Count {1.1}",
            "IO_Total_Time{1.1}(S)",
            "IO_Total_Time{1.1}(US)",
        ])
        .ok();
    Ok(Box::new(move |statistics, row| {
        let place = common.member(statistics, row)?;
        let member = &mut statistics.members[place];
        add_timed(&mut member.page_writes, row, page_writes)?;
        let interval = Interval::ending(common.written(row)?, seconds(row, duration)?);
        if let Some(pages) = row
            .maybe_count(Some(pages))?
            .filter(|_| interval.length_ms() > 0)
        {
            member.log.insert(interval, pages as f64 * LOG_PAGE_BYTES);
        }
        Ok(())
    }))
}

/// From one date and time to another, if the row has both.
fn span(
    row: &Row,
    [start_date, start_time, end_date, end_time]: [Column; 4],
) -> Result<Option<Interval>, Diagnostic> {
    let ends = row
        .moment([start_date, start_time])?
        .zip(row.moment([end_date, end_time])?);
    Ok(ends.map(|(start, end)| Interval::ending(end, (end - start).max(0.0))))
}

fn seconds(row: &Row, duration: Column) -> Result<f64, Diagnostic> {
    let missing = || {
        row.bad(
            duration,
            "give Interval_Duration in seconds, or remove the row: without it there is no rate",
        )
    };
    Ok(row.maybe_count(Some(duration))?.ok_or_else(missing)? as f64)
}

fn is_shared(row: &Row, disposition: Column) -> Result<bool, Diagnostic> {
    match row.text(disposition) {
        word if word.eq_ignore_ascii_case("shared") => Ok(true),
        word if PRIVATE_DISPOSITIONS
            .iter()
            .any(|private| private.eq_ignore_ascii_case(word)) =>
        {
            Ok(false)
        }
        _ => Err(row.bad(
            disposition,
            "say whether the queue is shared, with SHARED, PRIVATE, QMGR, COPY or GROUP",
        )),
    }
}

fn add_timed(total: &mut Timed, row: &Row, columns: Option<[Column; 3]>) -> Result<(), Diagnostic> {
    if let Some([count, seconds, microseconds]) = columns {
        total.count += row.count(count)? as f64;
        total.seconds += row.count(seconds)? as f64 + row.count(microseconds)? as f64 / 1e6;
    }
    Ok(())
}

impl Common {
    fn written(self, row: &Row) -> Result<f64, Diagnostic> {
        row.moment(self.written)?.ok_or_else(|| {
            row.bad(
                self.written[0],
                "every record has the date that it was written",
            )
        })
    }

    /// The member's place in the statistics.
    fn member(self, statistics: &mut Statistics, row: &Row) -> Result<usize, Diagnostic> {
        let name = row.text(self.member);
        let group = self.group.map_or("....", |group| row.text(group));
        let is_it = |member: &Member| {
            member.name.eq_ignore_ascii_case(name)
                && match &member.membership {
                    Membership::Group(own) => own.eq_ignore_ascii_case(group),
                    Membership::Unknown => group.starts_with('.'),
                    Membership::None => group.is_empty(),
                }
        };
        let place = statistics
            .members
            .iter()
            .position(is_it)
            .unwrap_or(statistics.members.len());
        if place == MAX_QUEUE_MANAGERS {
            return Err(row.fault(
                "there are too many queue managers",
                "give the data of at most 1,000",
            ));
        }
        if place == statistics.members.len() {
            if name.to_ascii_uppercase().parse::<MemberName>().is_err() {
                return Err(row.bad(
                    self.member,
                    "give the queue manager's name, of up to four letters and digits",
                ));
            }
            statistics.members.push(Member::new(
                name.to_ascii_uppercase(),
                group.to_ascii_uppercase(),
            ));
        }
        Ok(place)
    }
}

impl Statistics {
    /// The queue's number, unless the row is of no use.
    fn queue(
        &mut self,
        row: &Row,
        name: Column,
        is_shared: bool,
        traffic: &Traffic,
    ) -> Result<Option<usize>, Diagnostic> {
        // Each member needs SYSTEM queues of its own.
        if !is_shared && (!self.keep_private || row.text(name).starts_with("SYSTEM.")) {
            self.private_puts = self.private_puts.saturating_add(traffic.all_puts() as u64);
            return Ok(None);
        }
        let name = row.text(name);
        if let Some(&known) = self.queue_numbers.get(name) {
            return Ok(Some(known));
        }
        if name.is_empty() || !is_shared && traffic.is_idle() {
            return Ok(None);
        }
        if self.queues.len() == MAX_QUEUES {
            let remedy = "give the data of at most 200,000; dynamic queues each count";
            return Err(row.fault("there are too many queues", remedy));
        }
        self.queue_numbers
            .insert(name.to_owned(), self.queues.len());
        self.queues.push(name.to_owned());
        Ok(Some(self.queues.len() - 1))
    }

    fn keep(&mut self, row: &Row, count: &Count) -> Result<(), Diagnostic> {
        let member = &mut self.members[count.member];
        member.has_puts |= count.traffic.all_puts() > 0.0;
        if !count.traffic.lacks_persistence
            && let Some(usage) = member.queues.get_mut(&(count.queue, count.is_shared))
        {
            usage.known_puts[0] += count.traffic.puts[0];
            usage.known_puts[1] += count.traffic.puts[1];
        }
        self.counts.push(count).map_err(|error| {
            let remedy = "set TMPDIR to a directory with room for a third of the SMF data";
            row.fault(
                &format!("the counts cannot be kept in a temporary file: {error}"),
                remedy,
            )
        })
    }
}
