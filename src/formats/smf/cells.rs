//! Counts, dates and times, as mq-smf-csv writes them and as spreadsheets save them again.

use std::str::FromStr;

use jiff::civil::{Date, date};

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const DAY_S: f64 = 86_400.0;

/// How to read a date such as 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// `dmy`: 3 April.
    DayFirst,
    /// `mdy`: 4 March.
    MonthFirst,
}

/// Text that names no [`DateOrder`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an order of dates: use dmy or mdy")]
pub struct DateOrderError(String);

impl FromStr for DateOrder {
    type Err = DateOrderError;

    fn from_str(text: &str) -> Result<Self, DateOrderError> {
        match text {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(DateOrderError(text.to_owned())),
        }
    }
}

/// Without padding, or the `="..."` that keeps a spreadsheet from taking a name for a number.
pub(super) fn unwrapped(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .map_or(cell, str::trim)
}

fn is_unavailable(cell: &str) -> bool {
    cell == "-1" || cell.bytes().all(|byte| byte == b'.')
}

/// The error is a remedy. `decimal_mark` is the one that goes with the file's separator.
#[inline]
pub(super) fn count(cell: &str, decimal_mark: char) -> Result<Option<u64>, &'static str> {
    const UNFORMATTED: &str =
        "use a whole number of 0 or more; in a spreadsheet, format the column as General";
    if let Ok(plain) = cell.parse::<u64>() {
        return if plain < 1 << 56 {
            Ok(Some(plain))
        } else {
            Err(UNFORMATTED)
        };
    }
    let digits = cell.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "");
    let in_thousands = |mark: char| {
        let mut groups = digits.split(mark);
        let leads = groups
            .next()
            .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        leads
            && digits.contains(mark)
            && groups.all(|group| {
                group
                    .split(['.', ','])
                    .next()
                    .is_some_and(|own| own.len() == 3)
            })
    };
    if digits.len() <= 7
        && digits.ends_with(&format!("{decimal_mark}000"))
        && in_thousands(decimal_mark)
    {
        return Err(
            "that mark may divide thousands or decimals: save the numbers without separators",
        );
    }
    let thousands = [',', '.'].into_iter().find(|&mark| in_thousands(mark));
    let number = thousands
        .map_or(digits.clone(), |mark| digits.replace(mark, ""))
        .replace(',', ".")
        .parse::<f64>();
    match number {
        _ if is_unavailable(cell) || number == Ok(-1.0) => Ok(None),
        Ok(number) if number.fract() == 0.0 && (0.0..1e16).contains(&number) => {
            Ok(Some(number as u64))
        }
        _ => Err(UNFORMATTED),
    }
}

/// Seconds from 1970 to the day's start. A date that settles `order` sets it for those that follow.
pub(super) fn day(cell: &str, order: &mut Option<DateOrder>) -> Result<Option<f64>, &'static str> {
    const FORM: &str = "write dates as 2026/05/21";
    if is_unavailable(cell) {
        return Ok(None);
    }
    let lower = cell.to_ascii_lowercase();
    let is_date_part = |part: &&str| !part.is_empty() && !part.contains(':');
    let parts: Vec<_> = lower
        .split(['/', '-', '.', ' ', ','])
        .filter(is_date_part)
        .collect();
    let month_named = |part: &str| {
        MONTHS
            .iter()
            .position(|month| part.starts_with(month))
            .map(|place| place as i16 + 1)
    };
    let number = |part: &str| part.parse::<i16>().map_err(|_| FORM);
    let (year, month, day) = match parts[..] {
        // A spreadsheet's own count of days, which reached 25,569 in 1970.
        [serial] if serial.len() == 5 => {
            return serial
                .parse::<u16>()
                .map(|days| {
                    Some((f64::from(days) - 25_569.0) * DAY_S).filter(|&start| start > DAY_S)
                })
                .map_err(|_| FORM);
        }
        [compact] if compact.len() == 8 && compact.is_ascii() => (
            number(&compact[..4])?,
            number(&compact[4..6])?,
            number(&compact[6..])?,
        ),
        [year, month, day] if year.len() == 4 && year.starts_with(|c: char| c.is_ascii_digit()) => {
            (
                number(year)?,
                month_named(month).map_or_else(|| number(month), Ok)?,
                number(day)?,
            )
        }
        [first, second, year] => match (month_named(first), month_named(second)) {
            (Some(month), _) => (number(year)?, month, number(second)?),
            (_, Some(month)) => (number(year)?, month, number(first)?),
            (None, None) => {
                let (month, day) =
                    month_and_day(number(first)?, number(second)?, cell.contains('.'), order)?;
                (number(year)?, month, day)
            }
        },
        _ => return Err(FORM),
    };
    let year = if (0..100).contains(&year) {
        year + if year < 70 { 2000 } else { 1900 }
    } else {
        year
    };
    let civil = Date::new(
        year,
        month.try_into().map_err(|_| FORM)?,
        day.try_into().map_err(|_| FORM)?,
    )
    .map_err(|_| FORM)?;
    Ok((year > 1970).then(|| civil.duration_since(date(1970, 1, 1)).as_secs_f64()))
}

/// Only countries that put the day first write dates with dots.
fn month_and_day(
    first: i16,
    second: i16,
    dotted: bool,
    order: &mut Option<DateOrder>,
) -> Result<(i16, i16), &'static str> {
    *order = order
        .or((first > 12 || dotted).then_some(DateOrder::DayFirst))
        .or((second > 12).then_some(DateOrder::MonthFirst));
    match order {
        Some(DateOrder::DayFirst) => Ok((second, first)),
        None if first != second => {
            Err("the day or the month may come first: say which, with --date-order dmy or mdy")
        }
        _ => Ok((first, second)),
    }
}

/// Seconds since midnight.
#[inline]
pub(super) fn time_of_day(cell: &str) -> Result<f64, &'static str> {
    const FORM: &str = "write times as 16:30:00; a spreadsheet that shows only minutes and seconds has lost the hour";
    let (clock, half) = match cell.split_at_checked(cell.len().saturating_sub(2)) {
        Some((clock, half)) if half.eq_ignore_ascii_case("am") => (clock.trim_end(), Some(0)),
        Some((clock, half)) if half.eq_ignore_ascii_case("pm") => (clock.trim_end(), Some(12)),
        _ => (cell, None),
    };
    let (whole, fraction) = clock.split_once([',', '.']).unwrap_or((clock, "0"));
    let mut parts = whole
        .split(':')
        .map(|part| part.parse::<u8>().map(u32::from));
    let fraction = fraction
        .parse::<u32>()
        .map(|digits| f64::from(digits) / 10_f64.powi(fraction.len().min(30) as i32));
    match (
        parts.next(),
        parts.next(),
        parts.next().or((whole == clock).then_some(Ok(0))),
        parts.next(),
        fraction,
    ) {
        (
            Some(Ok(hour @ ..24)),
            Some(Ok(minute @ ..60)),
            Some(Ok(second @ ..=60)),
            None,
            Ok(fraction),
        ) => {
            let hour = half.map_or(hour, |half| hour % 12 + half);
            Ok(f64::from(hour * 3600 + minute * 60 + second) + fraction)
        }
        _ => Err(FORM),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_however_a_spreadsheet_formats_them() {
        for written in [
            "1234000",
            "1,234,000",
            "1.234.000",
            "1 234 000",
            "1.234E+06",
            "1234000.0",
            "1234000,00",
            "1,234,000.00",
        ] {
            assert_eq!(count(written, '.'), Ok(Some(1_234_000)), "{written}");
        }
        assert_eq!(
            ["1.234", "1,000", "-1", "....", ""].map(|cell| count(cell, '.').unwrap()),
            [Some(1234), Some(1000), None, None, None]
        );
        assert!(
            ["1.000", "1.5", "-2", "many", "inf"]
                .iter()
                .all(|cell| count(cell, '.').is_err())
        );
    }

    #[test]
    fn dates_read_in_any_spelling_unless_it_is_ambiguous() {
        for written in [
            "2026/05/21",
            "2026-05-21",
            "21/05/2026",
            "5/21/26",
            "21.05.2026",
            "21-May-26",
            "May 21, 2026",
            "46163",
            "20260521",
            "2026-05-21 00:00:00",
        ] {
            assert_eq!(
                day(written, &mut None),
                Ok(Some(1_779_321_600.0)),
                "{written}"
            );
        }
        assert!(
            day("03/04/2026", &mut None)
                .unwrap_err()
                .contains("--date-order")
        );
        assert_eq!(
            day("03/04/2026", &mut Some(DateOrder::MonthFirst)),
            day("2026/03/04", &mut None)
        );
        assert_eq!(
            (
                day("1970/01/01", &mut None),
                day("2026/02/30", &mut None).is_err()
            ),
            (Ok(None), true)
        );
    }

    #[test]
    fn a_time_that_has_lost_its_hour_is_refused() {
        assert_eq!(
            ["16:30:05,500000", "16:30:05.5", "4:30 PM", "12:00:01 am"]
                .map(|cell| time_of_day(cell).unwrap()),
            [59_405.5, 59_405.5, 59_400.0, 1.0]
        );
        assert!(
            ["10:04.9", "25:00:00", "", "é"]
                .iter()
                .all(|cell| time_of_day(cell).is_err())
        );
    }
}
