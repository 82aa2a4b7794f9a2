//! What a row of each kind of file adds to the statistics.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{
    Interval, Kind, LOG_PAGE_BYTES, Member, Membership, QueueSeen, Statistics, Tally, Timed, Traffic,
    sheet::{Column, Header, Row},
};
use crate::{formats::fault::Fault, model::layout::MAX_QUEUES};

const MAX_QUEUE_MANAGERS: usize = 1000;
/// Shorter tasks count in the minute that they ended, so that memory does not grow with their number.
const LONG_TASK_S: f64 = 60.0;
/// `Interval_Duration` is in whole seconds, so 0 stands for less than one.
const BRIEFEST_INTERVAL_S: f64 = 0.5;
const PRIVATE_DISPOSITIONS: [&str; 4] = ["QMgr", "Private", "Copy", "Group"];

type Take = Box<dyn Fn(&mut Statistics, &Row) -> Result<(), Fault>>;

/// The columns that every file has.
#[derive(Clone, Copy)]
struct Common {
    written: [Column; 2],
    member: Column,
    group: Option<Column>,
}

pub(super) fn reader_of(kind: Kind, header: &Header) -> Result<Take, Fault> {
    let [date, time, member] = header.columns(["Date", "Time", "QMgr"])?;
    let common = Common { written: [date, time], member, group: header.optional("QSG") };
    match kind {
        Kind::Tasks => tasks(header, common),
        Kind::TaskQueues => task_queues(header, common),
        Kind::Queues => queues(header, common),
        Kind::Structures => structures(header, common),
        Kind::Log => log(header, common),
        Kind::Other => Ok(Box::new(|_, _| Ok(()))),
    }
}

/// A task's own times are on another clock than the record's, so only their difference is used.
fn tasks(header: &Header, common: Common) -> Result<Take, Fault> {
    let [key, start_date, start_time, end_date, end_time] = header.columns([
        "Correl",
        "WTAS_Interval_Start (DATE)",
        "WTAS_Interval_Start (TIME)",
        "WTAS_Interval_End (DATE)",
        "WTAS_Interval_End (TIME)",
    ])?;
    Ok(Box::new(move |statistics, row| {
        let Some((start, end)) = row.moment([start_date, start_time])?.zip(row.moment([end_date, end_time])?) else {
            return Ok(());
        };
        let (interval, member) =
            (Interval::ending(common.written(row)?, (end - start).max(0.0)), common.member(statistics, row)?);
        member.task_span = Some(member.task_span.map_or(interval, |span| span.hull(interval)));
        if interval.seconds() >= LONG_TASK_S {
            member.long_tasks.entry(row.text(key).to_owned()).or_default().push(interval);
        }
        Ok(())
    }))
}

fn task_queues(header: &Header, common: Common) -> Result<Take, Fault> {
    let [name, scope, structure, puts, persistent, bytes, gets] = header.columns([
        "Base_Name",
        "Scope",
        "CF_Structure",
        "Total_Valid_Puts",
        "Put_Persistent_Count",
        "Total_Bytes_Put",
        "Total_Valid_Gets",
    ])?;
    let [key, persistent_put1, longest, depth] =
        ["Correlation", "Put1_Persistent_Count", "Put_Max_Msg_Size", "Max_Depth"].map(|name| header.optional(name));
    let handle_times = header.columns(["Open (DATE)", "Open (TIME)", "Close (DATE)", "Close (TIME)"]).ok();
    Ok(Box::new(move |statistics, row| {
        let (all, gets) = (row.count(puts)?, row.count(gets)?);
        let is_shared = all + gets > 0 && is_shared(row, scope)?;
        let Some(queue) = statistics.queue(row, name, is_shared.then_some(structure), all, all + gets > 0)? else {
            return common.member(statistics, row).map(drop);
        };
        let kept = (row.count(persistent)? + row.maybe_count(persistent_put1)?.unwrap_or(0)).min(all);
        let (puts, mean) = ([all - kept, kept].map(|count| count as f64), row.count(bytes)? as f64 / all.max(1) as f64);
        let [longest, depth] = [row.maybe_count(longest)?, row.maybe_count(depth)?].map(Option::unwrap_or_default);
        let traffic = Traffic { puts, bytes: puts.map(|count| count * mean), gets: gets as f64, longest, depth };

        let (written, member) = (common.written(row)?, common.member(statistics, row)?);
        if member.task_span.is_none()
            && let Some([open_date, open_time, close_date, close_time]) = handle_times
            && let Some((opened, closed)) =
                row.moment([open_date, open_time])?.zip(row.moment([close_date, close_time])?)
        {
            let open = Interval::ending(closed, (closed - opened).max(0.0));
            member.open_span = Some(member.open_span.map_or(open, |span| span.hull(open)));
        }
        let task = key.map_or("", |key| row.text(key));
        let hash = FxBuildHasher.hash_one((task, (written * 1e3).round() as i64, all, gets));
        let (interval, tally) = (member.interval_of_task(task, written), Tally::of_row(traffic, written, hash));
        member
            .extract
            .entry(interval)
            .or_default()
            .entry(queue)
            .and_modify(|sum| sum.add(&tally, 1.0))
            .or_insert(tally);
        Ok(())
    }))
}

/// The persistence of gets is not used: the converter appears to swap those two columns.
fn queues(header: &Header, common: Common) -> Result<Take, Fault> {
    let [name, disposition, structure, duration] =
        header.columns(["Queue", "Queue_Disp", "Structure", "Interval_Duration"])?;
    let puts = [header.columns(["Put_NP", "Put1_NP"])?, header.columns(["Put_P", "Put1_P"])?];
    let bytes = [header.columns(["Put_Bytes_NP", "Put1_Bytes_NP"])?, header.columns(["Put_Bytes_P", "Put1_Bytes_P"])?];
    let gets = header.columns(["Get_P", "Get_NP"])?;
    let [record, longest, depth] =
        ["Record", "Msg_Length_Max", "Queue_Depth_High_Water"].map(|name| header.optional(name));
    Ok(Box::new(move |statistics, row| {
        let sum = |[first, second]: [Column; 2]| Ok::<_, Fault>((row.count(first)? + row.count(second)?) as f64);
        let is_partial = record.is_some_and(|record| row.text(record).eq_ignore_ascii_case("partial"));
        let traffic = Traffic {
            puts: [sum(puts[0])?, sum(puts[1])?],
            bytes: [sum(bytes[0])?, sum(bytes[1])?],
            gets: sum(gets)?,
            longest: row.maybe_count(longest)?.unwrap_or(0),
            depth: row.maybe_count(depth.filter(|_| !is_partial))?.unwrap_or(0),
        };
        let is_shared = is_shared(row, disposition)?;
        let is_active = traffic.all_puts() + traffic.gets > 0.0 || traffic.depth > 0;
        let queue =
            statistics.queue(row, name, is_shared.then_some(structure), traffic.all_puts() as u64, is_active)?;
        let interval = Interval::ending(common.written(row)?, seconds(row, duration)?.max(BRIEFEST_INTERVAL_S));
        let known = common.member(statistics, row)?.by_queues.entry(interval).or_default();
        // A record that is given twice still counts once.
        if let Some(known) = queue.map(|queue| known.entry(queue).or_insert(traffic))
            && known.all_puts() < traffic.all_puts()
        {
            *known = traffic;
        }
        Ok(())
    }))
}

fn structures(header: &Header, common: Common) -> Result<Take, Fault> {
    let [name, entries, elements] = header.columns(["Structure_Name", "Max_In_Use_Entries", "Max_In_Use_Elements"])?;
    let full = header.optional("Structure_Full");
    let requests = ["IXLLSTE", "IXLLSTM"].map(|kind| {
        header
            .columns([&format!("{kind}_Calls"), &format!("{kind}_Calls_Time(S)"), &format!("{kind}_Calls_Time(US)")])
            .ok()
    });
    Ok(Box::new(move |statistics, row| {
        let (entries, elements, times_full) =
            (row.count(entries)?, row.count(elements)?, row.maybe_count(full)?.unwrap_or(0));
        let (member, name) = (common.member(statistics, row)?, row.text(name));
        requests.into_iter().try_for_each(|columns| add_timed(&mut member.requests, row, columns))?;
        if name != "CSQ_ADMIN" && member.structures.len() < MAX_QUEUE_MANAGERS {
            let is_news = times_full > 0
                && member.found_full.insert((Interval::ending(common.written(row)?, 0.0), name.to_owned()));
            let seen = member.structures.entry(name.to_owned()).or_default();
            (seen.entries, seen.elements) = (seen.entries.max(entries), seen.elements.max(elements));
            seen.times_full = seen.times_full.saturating_add(if is_news { times_full } else { 0 });
        }
        Ok(())
    }))
}

/// `Log_CI` would count both copies of the log, and pages that were written again.
fn log(header: &Header, common: Common) -> Result<Take, Fault> {
    let [pages, duration] = header.columns(["Active_Log_CI", "Interval_Duration"])?;
    let page_writes = header.columns(["IO_Count {1.1}", "IO_Total_Time{1.1}(S)", "IO_Total_Time{1.1}(US)"]).ok();
    Ok(Box::new(move |statistics, row| {
        add_timed(&mut common.member(statistics, row)?.page_writes, row, page_writes)?;
        let (seconds, pages) = (seconds(row, duration)?, row.maybe_count(Some(pages))?);
        let interval = (seconds > 0.0).then_some(Interval::ending(common.written(row)?, seconds));
        common.member(statistics, row)?.log.extend(interval.zip(pages.map(|pages| pages as f64 * LOG_PAGE_BYTES)));
        Ok(())
    }))
}

fn seconds(row: &Row, duration: Column) -> Result<f64, Fault> {
    let missing =
        || row.bad(duration, "give Interval_Duration in seconds, or remove the row: without it there is no rate");
    Ok(row.maybe_count(Some(duration))?.ok_or_else(missing)? as f64)
}

fn is_shared(row: &Row, disposition: Column) -> Result<bool, Fault> {
    match row.text(disposition) {
        word if word.eq_ignore_ascii_case("shared") => Ok(true),
        word if PRIVATE_DISPOSITIONS.iter().any(|private| private.eq_ignore_ascii_case(word)) => Ok(false),
        _ => Err(row.bad(disposition, "say whether the queue is shared, with SHARED, PRIVATE, QMGR, COPY or GROUP")),
    }
}

fn add_timed(total: &mut Timed, row: &Row, columns: Option<[Column; 3]>) -> Result<(), Fault> {
    if let Some([count, seconds, microseconds]) = columns {
        total.count += row.count(count)? as f64;
        total.seconds += row.count(seconds)? as f64 + row.count(microseconds)? as f64 / 1e6;
    }
    Ok(())
}

impl Common {
    fn written(self, row: &Row) -> Result<f64, Fault> {
        row.moment(self.written)?
            .ok_or_else(|| row.bad(self.written[0], "every record has the date that it was written"))
    }

    fn member<'a>(self, statistics: &'a mut Statistics, row: &Row) -> Result<&'a mut Member, Fault> {
        let (name, group) = (row.text(self.member), self.group.map_or("....", |group| row.text(group)));
        let is_it = |member: &Member| {
            member.name.eq_ignore_ascii_case(name)
                && match &member.membership {
                    Membership::Group(own) => own.eq_ignore_ascii_case(group),
                    Membership::Unknown => group.starts_with('.'),
                    Membership::None => group.is_empty(),
                }
        };
        let place = statistics.members.iter().position(is_it).unwrap_or(statistics.members.len());
        if place == MAX_QUEUE_MANAGERS {
            return Err(row.fault("there are too many queue managers", "give the data of at most 1,000"));
        }
        if place == statistics.members.len() {
            statistics.members.push(Member::new(name.to_ascii_uppercase(), group.to_ascii_uppercase()));
        }
        Ok(&mut statistics.members[place])
    }
}

impl Statistics {
    /// The queue's number, unless the row is of no use. A shared queue has a `structure`.
    fn queue(
        &mut self,
        row: &Row,
        name: Column,
        structure: Option<Column>,
        puts: u64,
        is_active: bool,
    ) -> Result<Option<usize>, Fault> {
        // Each member needs SYSTEM queues of its own.
        if structure.is_none() && (!self.keep_private || row.text(name).starts_with("SYSTEM.")) {
            self.private_puts = self.private_puts.saturating_add(puts);
            return Ok(None);
        }
        let (name, structure) = (row.text(name), structure.map(|column| row.text(column)));
        if !is_active || name.is_empty() {
            return Ok(None);
        }
        let mut alike = self.queues_by_name.get(name).into_iter().flatten();
        if let Some(&known) = alike.find(|&&number| self.queues[number].structure.as_deref() == structure) {
            return Ok(Some(known));
        }
        if self.queues.len() == MAX_QUEUES {
            return Err(
                row.fault("there are too many queues", "give the data of at most 200,000; dynamic queues each count")
            );
        }
        self.queues_by_name.entry(name.to_owned()).or_default().push(self.queues.len());
        self.queues.push(QueueSeen { name: name.to_owned(), structure: structure.map(str::to_owned) });
        Ok(Some(self.queues.len() - 1))
    }
}

impl Member {
    fn new(name: String, group: String) -> Self {
        let membership = match group.chars().next() {
            None => Membership::None,
            Some('.') => Membership::Unknown,
            Some(_) => Membership::Group(group),
        };
        Self { name, membership, ..Self::default() }
    }

    fn interval_of_task(&self, key: &str, written: f64) -> Interval {
        let minute = Interval::ending((written / LONG_TASK_S).ceil() * LONG_TASK_S, LONG_TASK_S);
        let from_record = |task: &&Interval| (task.end - (written * 1e3) as i64).abs();
        let own = self.long_tasks.get(key).and_then(|intervals| intervals.iter().min_by_key(from_record));
        match (own.filter(|task| (from_record(task) as f64) < task.seconds() * 1e3 / 2.0), self.task_span) {
            (Some(&task), _) => task,
            (None, Some(span)) if minute.overlap_s(span) > 0.0 => {
                {
                    // A task that ended in the first whole minute may have been the first to start.
                    let is_first = ((minute.start - span.start) as f64) < LONG_TASK_S * 1e3;
                    Interval { start: if is_first { span.start } else { minute.start }, end: minute.end.min(span.end) }
                }
            }
            (None, _) => minute,
        }
    }
}
