//! Times on the clock of the SMF records, as users give them and as notes show them.

use std::{str::FromStr, time::Duration};

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time, date},
};

use crate::formats::smf::Interval;

pub(super) const MINUTE_MS: i64 = 60_000;
pub(super) const DAY_MS: i64 = 24 * 60 * MINUTE_MS;

/// A time on the SMF records' clock, which has no zone: `2026-10-30T06:00`, a date for its start, or a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockTime {
    date: Option<Date>,
    time: Time,
}

/// Text that is no [`ClockTime`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a time on the records' clock: write 2026-10-30T06:00, 2026-10-30 or 06:00, with no zone"
)]
pub struct ClockTimeError(String);

impl FromStr for ClockTime {
    type Err = ClockTimeError;

    fn from_str(text: &str) -> Result<Self, ClockTimeError> {
        let refusal = || ClockTimeError(text.to_owned());
        let plain = text.trim().replace('/', "-");
        let (day, time) = match plain.split_once(['T', ' ']) {
            Some((day, time)) => (Some(day), time),
            None if plain.contains(':') => (None, &*plain),
            None => (Some(&*plain), "00:00"),
        };
        let time = Time::strptime("%H:%M:%S", time)
            .or_else(|_| Time::strptime("%H:%M", time))
            .map_err(|_| refusal())?;
        let date = day
            .map(|day| Date::strptime("%Y-%m-%d", day))
            .transpose()
            .map_err(|_| refusal())?;
        if date.is_some_and(|date| date.year() < 1970) {
            return Err(refusal());
        }
        Ok(Self { date, time })
    }
}

impl ClockTime {
    /// In milliseconds from 1970, if it has a date.
    pub(super) fn instant(self) -> Option<i64> {
        let moment = DateTime::from_parts(self.date?, self.time);
        Some(moment.duration_since(date(1970, 1, 1).into()).as_millis() as i64)
    }

    /// The first instant from `earliest` on that has its time of day.
    pub(super) fn next_from(self, earliest: i64) -> i64 {
        let time_of_day = self.time.duration_since(Time::midnight()).as_millis() as i64;
        earliest + (time_of_day - earliest).rem_euclid(DAY_MS)
    }
}

/// As a scenario's `starts` takes it.
pub(super) fn written(instant: i64) -> String {
    let moment = Timestamp::from_millisecond(instant).unwrap_or(Timestamp::MAX);
    moment.strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

pub(super) fn described(interval: Interval) -> String {
    let to_the_second = |instant: i64| written(instant + 500).replace('T', " ");
    format!(
        "{} to {}",
        to_the_second(interval.start),
        to_the_second(interval.end)
    )
}

/// As a scenario takes it, in hours at most.
pub(super) fn duration(milliseconds: i64) -> String {
    match milliseconds / (60 * MINUTE_MS) {
        hours @ 1.. if milliseconds % (60 * MINUTE_MS) == 0 => format!("{hours}h"),
        _ => humantime::format_duration(Duration::from_millis(milliseconds.unsigned_abs()))
            .to_string(),
    }
}
