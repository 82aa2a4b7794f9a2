//! Sizes and durations as people write them. Both must carry a unit.

use std::time::Duration;

use bytesize::ByteSize;

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;

/// Reads `1KiB`, `2 MB` or `512B`. A bare `K`, `M`, `G` or `T` is binary, as in MQSC and CFRM.
///
/// # Errors
/// A remedy, ready to show.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let trimmed = text.trim();
    let spelled_out = match trimmed.chars().last().map(|last| last.to_ascii_uppercase()) {
        Some('K' | 'M' | 'G' | 'T') => format!("{trimmed}iB"),
        Some('B') => trimmed.to_owned(),
        _ => String::new(),
    };
    spelled_out.parse::<ByteSize>().map(|size| size.as_u64()).map_err(|_| {
        format!("{text:?} is not a size: write a number and a unit, such as \"512B\", \"1KiB\" or \"2GiB\"")
    })
}

/// In the largest unit that loses nothing.
pub(crate) fn exact_size(bytes: u64) -> String {
    let whole = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
        .into_iter()
        .find(|&(unit, _)| bytes > 0 && bytes.is_multiple_of(unit));
    whole.map_or(format!("{bytes}B"), |(unit, name)| {
        format!("{}{name}", bytes / unit)
    })
}

/// Reads `200us`, `1.5s` or `1h 30m`. The error is a remedy, ready to show.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text.trim()).map_err(|_| {
        format!("{text:?} is not a duration: write a number and a unit, such as \"200us\", \"10s\" or \"30m\"")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit_and_bare_letters_are_binary() {
        assert_eq!(parse_size("1KiB"), Ok(1024));
        assert_eq!(parse_size("32K"), Ok(32 * 1024));
        assert_eq!(parse_size(" 1.5 MB "), Ok(1_500_000));
        assert_eq!(parse_size("0B"), Ok(0));
        for bad in ["1024", "", "-1KiB", "KiB", "1,5KiB"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }
}
