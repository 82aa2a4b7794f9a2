//! What the rows of QQST and WQ counted. Which of them matter is known only once all are read, so they wait in a
//! temporary file, and memory does not grow with them.
#![expect(
    clippy::disallowed_types,
    reason = "inputs are read before there is a platform"
)]

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
};

use super::Interval;
use crate::model::cost::LogVolume;

const WORDS: usize = 11;
const COUNT_BYTES: usize = WORDS * 8;
const BLOCK_BYTES: usize = COUNT_BYTES * 2048;
const UNKNOWN: u64 = u64::MAX;

/// One row: a member's use of a queue in an interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Count {
    /// Places in the statistics' lists.
    pub member: usize,
    pub queue: usize,
    pub is_shared: bool,
    pub source: Source,
    pub interval: Interval,
    pub traffic: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// QQST.
    Statistics,
    /// WQ.
    Accounting,
}

/// Each pair is non-persistent, then persistent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub puts: [f64; 2],
    pub bytes: [f64; 2],
    /// The file does not give the puts' persistence, and they are all listed as non-persistent.
    pub lacks_persistence: bool,
    pub gets: f64,
    pub longest: u64,
    /// The greatest depth in the interval, and the depth at its end.
    pub high_water: Option<u64>,
    pub depth: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Counts {
    file: Option<File>,
    blocks_written: usize,
    block: Vec<u8>,
}

impl Traffic {
    pub fn all_puts(&self) -> f64 {
        self.puts[0] + self.puts[1]
    }

    pub fn deepest(&self) -> u64 {
        self.high_water.max(self.depth).unwrap_or(0)
    }

    pub fn is_idle(&self) -> bool {
        self.all_puts() + self.gets == 0.0 && self.deepest() == 0
    }

    /// `None` if there were no puts.
    pub fn persistent_share(&self) -> Option<f64> {
        (self.all_puts() > 0.0).then(|| self.puts[1] / self.all_puts())
    }

    /// Adds a share of another's counts. Depths do not add up, and are left alone.
    pub fn add(&mut self, other: &Self, share: f64) {
        for kind in 0..2 {
            self.puts[kind] += other.puts[kind] * share;
            self.bytes[kind] += other.bytes[kind] * share;
        }
        self.gets += other.gets * share;
        self.longest = self.longest.max(other.longest);
    }

    /// What z/OS logs for it with a commit for each call. Gets are of the puts' mix, or else of `usual_share`.
    pub fn log_bytes(&self, usual_share: f64) -> f64 {
        let persistent_gets = self.gets * self.persistent_share().unwrap_or(usual_share);
        self.bytes[1]
            + self.puts[1] * (LogVolume::PUT + LogVolume::SYNCPOINT) as f64
            + persistent_gets * (LogVolume::REMOVAL + LogVolume::SYNCPOINT) as f64
    }
}

impl Counts {
    pub(super) fn push(&mut self, count: &Count) -> io::Result<()> {
        for word in count.to_words() {
            self.block.extend_from_slice(&word.to_ne_bytes());
        }
        if self.block.len() < BLOCK_BYTES {
            return Ok(());
        }
        let outcome = self.write_block();
        self.block.clear();
        outcome
    }

    fn write_block(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all(&self.block)?;
        self.blocks_written += 1;
        Ok(())
    }

    /// Shows `visit` every count, in the order that they were read.
    pub fn replay(&self, mut visit: impl FnMut(Count)) -> io::Result<()> {
        let mut visit_block = |block: &[u8]| {
            for bytes in block.as_chunks::<COUNT_BYTES>().0 {
                let words = bytes.as_chunks::<8>().0;
                visit(Count::from_words(std::array::from_fn(|place| {
                    u64::from_ne_bytes(words[place])
                })));
            }
        };
        if let Some(file) = &self.file {
            let mut block = vec![0; BLOCK_BYTES];
            for number in 0..self.blocks_written {
                file.read_exact_at(&mut block, (number * BLOCK_BYTES) as u64)?;
                visit_block(&block);
            }
        }
        visit_block(&self.block);
        Ok(())
    }
}

impl Count {
    fn to_words(self) -> [u64; WORDS] {
        let traffic = self.traffic;
        let flags = u64::from(self.is_shared)
            | u64::from(self.source == Source::Accounting) << 1
            | u64::from(traffic.lacks_persistence) << 2;
        [
            (self.queue as u64) << 32 | (self.member as u64) << 8 | flags,
            self.interval.start.cast_unsigned(),
            self.interval.end.cast_unsigned(),
            traffic.puts[0].to_bits(),
            traffic.puts[1].to_bits(),
            traffic.bytes[0].to_bits(),
            traffic.bytes[1].to_bits(),
            traffic.gets.to_bits(),
            traffic.longest,
            traffic.high_water.unwrap_or(UNKNOWN),
            traffic.depth.unwrap_or(UNKNOWN),
        ]
    }

    fn from_words(words: [u64; WORDS]) -> Self {
        let [
            subject,
            start,
            end,
            puts,
            persistent_puts,
            bytes,
            persistent_bytes,
            gets,
            longest,
            high_water,
            depth,
        ] = words;
        Self {
            queue: (subject >> 32) as usize,
            member: (subject as u32 >> 8) as usize,
            is_shared: subject & 1 != 0,
            source: if subject & 2 == 0 {
                Source::Statistics
            } else {
                Source::Accounting
            },
            interval: Interval {
                start: start.cast_signed(),
                end: end.cast_signed(),
            },
            traffic: Traffic {
                puts: [puts, persistent_puts].map(f64::from_bits),
                bytes: [bytes, persistent_bytes].map(f64::from_bits),
                lacks_persistence: subject & 4 != 0,
                gets: f64::from_bits(gets),
                longest,
                high_water: (high_water != UNKNOWN).then_some(high_water),
                depth: (depth != UNKNOWN).then_some(depth),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_come_back_as_they_went_in_from_memory_and_from_the_file() {
        let count = |number: usize| Count {
            member: number % 1000,
            queue: number * 40,
            is_shared: number.is_multiple_of(2),
            source: [Source::Statistics, Source::Accounting][number / 2 % 2],
            interval: Interval {
                start: -5,
                end: number as i64,
            },
            traffic: Traffic {
                puts: [1.0, 2.5],
                bytes: [3.0, 4.0],
                lacks_persistence: number.is_multiple_of(3),
                gets: 5.0,
                longest: 6,
                high_water: Some(number as u64),
                depth: None,
            },
        };
        let written: Vec<_> = (0..5000).map(count).collect();
        let mut counts = Counts::default();
        for count in &written {
            counts.push(count).unwrap();
        }
        let mut read = Vec::new();
        counts.replay(|count| read.push(count)).unwrap();
        assert_eq!(read, written);
        assert!(counts.block.len() < BLOCK_BYTES);
    }
}
