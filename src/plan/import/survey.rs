//! What all of the data says, before a stretch of it is chosen.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ImportError, ImportOptions,
    counts::GroupCounts,
    members::names,
    notes::Notes,
    provenance::{self, UsedRecords},
};
use crate::formats::smf::{ASSUMED_LENGTH, Count, Coverage, Interval, Source, Traffic};

/// Less than this is a burst, not a rate.
const SHORTEST_SPAN_S: f64 = 1.0;
/// Up to this many messages on a queue may be merely on their way through it.
pub(super) const TRIVIAL_DEPTH: f64 = 100.0;

pub(super) struct Survey {
    /// By each queue's number in the statistics.
    pub queues: Vec<QueueTotals>,
    /// The time that each member's counts cover, and all of theirs.
    pub member_coverage: Vec<Coverage>,
    pub coverage: Coverage,
    /// An interval of the length that a typical message was counted in.
    pub typical_interval: Option<Interval>,
    /// How long the WQ data with no WTAS is taken to cover.
    pub untimed_s: Option<f64>,
    /// Why there is no traffic, if there is none.
    pub silence: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct QueueTotals {
    /// `None` for a private queue, or if the data does not say.
    pub structure: Option<String>,
    pub traffic: Traffic,
    /// How many members report it as shared. Each of them gives the whole queue's depth.
    pub sharers: usize,
    shared_peak: u64,
    /// The persistent share of the puts when it was deepest.
    share_at_peak: Option<f64>,
    /// By member, since each has its own copy.
    private_peaks: BTreeMap<usize, u64>,
}

impl Survey {
    pub fn of(
        counts: &GroupCounts,
        options: &ImportOptions,
        notes: &mut Notes,
    ) -> Result<Self, ImportError> {
        let members = counts.members();
        let mut queues = vec![QueueTotals::default(); counts.statistics().queues.len()];
        for member in members {
            for (&(queue, _), usage) in member
                .queues
                .iter()
                .filter(|((_, is_shared), _)| *is_shared)
            {
                queues[queue].sharers += 1;
                if !usage.structure.is_empty() {
                    queues[queue]
                        .structure
                        .get_or_insert_with(|| usage.structure.clone());
                }
            }
        }
        let mut member_coverage: Vec<_> = members
            .iter()
            .map(|member| member.statistics.clone())
            .collect();
        let mut lengths = Lengths::default();
        let mut used = UsedRecords::default();
        let mut untimed = BTreeSet::new();
        let mut last_untimed = i64::MIN;
        counts.replay(|count| {
            queues[count.queue].add(count);
            used.add(count, counts.is_timed(count));
            if !counts.is_timed(count) {
                untimed.insert(count.member);
                last_untimed = last_untimed.max(count.interval.end);
                return;
            }
            lengths.add(count);
            if let (Source::Accounting, Some(span)) =
                (count.source, members[count.member].task_span)
            {
                // A task that is not running leaves no record, so the gaps between tasks are silence.
                member_coverage[count.member].add(span.hull(count.interval));
            }
        })?;

        let mut coverage = Coverage::of(member_coverage.iter().flat_map(Coverage::intervals));
        let mut typical_interval = lengths
            .typical()
            .filter(|_| coverage.seconds() >= SHORTEST_SPAN_S);
        let timed_s = typical_interval.map(|_| coverage.seconds());
        let untimed_s = untimed_seconds(counts, &untimed, timed_s, options, notes)?;
        if let (None, Some(seconds)) = (typical_interval, untimed_s) {
            if options.from.or(options.to).is_some() {
                let remedy = "WQ rows have no times of their own for --from and --to to choose by; add SMF-WTAS.csv";
                return Err(ImportError::Unclear(remedy.to_owned()));
            }
            typical_interval = Some(Interval::ending(last_untimed as f64 / 1e3, seconds));
            coverage = Coverage::of(typical_interval);
        }
        let has_load = |queue: &QueueTotals| {
            queue.traffic.all_puts() > 0.0 || queue.peak() as f64 > TRIVIAL_DEPTH
        };
        let silence = if typical_interval.is_some() && queues.iter().any(has_load) {
            used.note(counts, options, notes);
            None
        } else {
            Some(provenance::why_silent(
                counts,
                !untimed.is_empty() && untimed_s.is_none(),
                options,
            ))
        };
        Ok(Self {
            queues,
            member_coverage,
            coverage,
            typical_interval,
            untimed_s,
            silence,
        })
    }
}

impl QueueTotals {
    fn add(&mut self, count: &Count) {
        self.traffic.add(&count.traffic, 1.0);
        let deepest = count.traffic.deepest();
        if !count.is_shared {
            let peak = self.private_peaks.entry(count.member).or_default();
            *peak = deepest.max(*peak);
        } else if deepest > self.shared_peak {
            self.shared_peak = deepest;
            self.share_at_peak = count.traffic.persistent_share();
        }
    }

    /// The greatest depth that was seen.
    pub fn peak(&self) -> u64 {
        self.shared_peak + self.private_peaks.values().sum::<u64>()
    }

    /// The persistent share of the messages at that depth, if there were ever puts.
    pub fn share_at_peak(&self) -> Option<f64> {
        self.share_at_peak.or(self.traffic.persistent_share())
    }

    pub fn is_idle(&self) -> bool {
        self.traffic.is_idle() && self.peak() == 0
    }

    pub fn mean_persistent_length(&self) -> f64 {
        if self.traffic.puts[1] > 0.0 {
            self.traffic.bytes[1] / self.traffic.puts[1]
        } else {
            ASSUMED_LENGTH.into()
        }
    }
}

/// By an interval's length in seconds: the puts counted in such intervals, and the first of them.
#[derive(Default)]
struct Lengths(BTreeMap<i64, (f64, Interval)>);

impl Lengths {
    fn add(&mut self, count: &Count) {
        /// Lets rows with only a depth decide, where there are no others.
        const LEAST_WEIGHT: f64 = 1e-6;
        if !count.traffic.is_idle() {
            let (weight, _) = self
                .0
                .entry(count.interval.seconds().round() as i64)
                .or_insert((0.0, count.interval));
            *weight += count.traffic.all_puts().max(LEAST_WEIGHT);
        }
    }

    fn typical(&self) -> Option<Interval> {
        let mut half = self.0.values().map(|(weight, _)| weight).sum::<f64>() / 2.0;
        for &(weight, interval) in self.0.values() {
            half -= weight;
            if half <= 0.0 {
                return Some(interval);
            }
        }
        None
    }
}

/// `timed_s` is how long the rest of the data covers, if there is any.
fn untimed_seconds(
    counts: &GroupCounts,
    untimed: &BTreeSet<usize>,
    timed_s: Option<f64>,
    options: &ImportOptions,
    notes: &mut Notes,
) -> Result<Option<f64>, ImportError> {
    let stated = options.interval.map(|stated| stated.as_secs_f64());
    if stated.is_some_and(|seconds| seconds < SHORTEST_SPAN_S) {
        return Err(ImportError::Unclear(
            "--interval must be at least 1s".to_owned(),
        ));
    }
    if untimed.is_empty() {
        if stated.is_some() && counts.members().iter().any(|member| member.has_puts) {
            let remedy = "--interval is for WQ data with no WTAS, and all the traffic here has times of its own; \
                          leave it out, or choose a stretch with --from and --to";
            return Err(ImportError::Unclear(remedy.to_owned()));
        }
        return Ok(None);
    }
    let members: Vec<_> = untimed
        .iter()
        .map(|&place| counts.members()[place])
        .collect();
    let open = members
        .iter()
        .filter_map(|member| member.open_span)
        .reduce(Interval::hull);
    let choices = [
        (stated, "that --interval gives"),
        (
            open.map(Interval::seconds),
            "from the first open to the last close; --interval states another length",
        ),
        (
            timed_s,
            "that the other data covers; --interval states another length",
        ),
    ];
    let usable = |(seconds, basis): (Option<f64>, _)| {
        Some((seconds.filter(|&s| s >= SHORTEST_SPAN_S)?, basis))
    };
    let Some((seconds, basis)) = choices.into_iter().find_map(usable) else {
        return Ok(None);
    };
    notes.add(format!(
        "Assumed: there is no WTAS data for {}, and so no curve: those WQ counts are averaged over the {seconds:.0} s \
         {basis}.",
        names(&members)
    ));
    Ok(Some(seconds))
}
