//! A queue manager's log as z/OS writes it: a stream of bytes that goes to the disk in whole pages.

pub(crate) const LOG_PAGE_BYTES: u64 = 4096;

/// How modelled hardware divides the log into writes. By default a force is one write, however long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LogLimits {
    /// A page that was written before it was full is written again by itself before a short write, so that a torn write cannot harm the
    /// commits that it holds.
    pub rewrites_pages: bool,
    /// The most in one write.
    pub write_bytes: u64,
    /// This much is written without waiting for a commit.
    pub threshold_bytes: u64,
    /// A put waits while more than this is unwritten.
    pub buffer_bytes: u64,
}

/// Positions in the stream.
#[derive(Default)]
pub(crate) struct LogBuffer {
    end: u64,
    written: u64,
}

/// One write, after the rewriting of a page if that is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogWrite {
    pub end: u64,
    pub rewrites_page: bool,
    pub pages: u64,
}

impl Default for LogLimits {
    fn default() -> Self {
        Self {
            rewrites_pages: false,
            write_bytes: u64::MAX,
            threshold_bytes: u64::MAX,
            buffer_bytes: u64::MAX,
        }
    }
}

impl LogBuffer {
    /// Gives the new end.
    #[inline]
    pub fn add(&mut self, bytes: u64) -> u64 {
        self.end += bytes;
        self.end
    }

    /// What does not fit the buffers yet.
    #[inline]
    pub fn overflow(&self, limits: &LogLimits) -> u64 {
        (self.end - self.written).saturating_sub(limits.buffer_bytes)
    }

    /// Where a commit goes. It passes the part of another's long message that is still waiting for room.
    #[inline]
    pub fn end_of_buffered(&self, limits: &LogLimits) -> u64 {
        self.end - self.overflow(limits)
    }

    /// Whether to write though no commit is waiting.
    #[inline]
    pub fn is_due(&self, limits: &LogLimits) -> bool {
        self.end - self.written >= limits.threshold_bytes.max(LOG_PAGE_BYTES)
    }

    /// A force takes the last page as it is. Otherwise only full pages are written.
    #[inline]
    pub fn next_write(&self, is_forced: bool, limits: &LogLimits) -> Option<LogWrite> {
        let is_long = self.is_due(limits);
        if !is_forced && !is_long {
            return None;
        }
        let wanted = if is_forced {
            self.end
        } else {
            self.end - self.end % LOG_PAGE_BYTES
        };
        let mut start = self.written - self.written % LOG_PAGE_BYTES;
        let is_across_pages = start < self.written && wanted > start + LOG_PAGE_BYTES;
        let rewrites_page = limits.rewrites_pages && is_across_pages && !is_long;
        if rewrites_page {
            start += LOG_PAGE_BYTES;
        }
        let most_pages = (limits.write_bytes / LOG_PAGE_BYTES).max(1);
        let end = wanted.min(start.saturating_add(most_pages * LOG_PAGE_BYTES));
        let pages = if end > self.written {
            (end - start).div_ceil(LOG_PAGE_BYTES)
        } else {
            0
        };
        Some(LogWrite {
            end,
            rewrites_page,
            pages,
        })
    }

    #[inline]
    pub fn note_written(&mut self, write: LogWrite) {
        self.written = write.end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: LogLimits = LogLimits {
        rewrites_pages: true,
        write_bytes: 40_960,
        threshold_bytes: 20_480,
        buffer_bytes: 81_920,
    };

    /// The pages of each write that follows an addition.
    fn writes(buffer: &mut LogBuffer, bytes: u64, is_forced: bool) -> Vec<u64> {
        let end = buffer.add(bytes);
        let mut pages = Vec::new();
        while let Some(write) = buffer.next_write(is_forced && buffer.written < end, &LIMITS) {
            buffer.note_written(write);
            pages.extend(write.rewrites_page.then_some(1));
            pages.push(write.pages);
        }
        pages
    }

    #[test]
    fn a_short_force_writes_its_first_page_again_by_itself() {
        let mut buffer = LogBuffer::default();
        assert_eq!(writes(&mut buffer, 1000, true), [1]);
        assert_eq!(writes(&mut buffer, 1000, true), [1]);
        assert_eq!(writes(&mut buffer, 9000, true), [1, 2]);
    }

    #[test]
    fn a_long_message_is_written_before_its_commit() {
        let mut buffer = LogBuffer::default();
        assert_eq!(writes(&mut buffer, 10_000, false), [0; 0]);
        assert_eq!(writes(&mut buffer, 100_000, false), [10, 10, 6]);
        assert_eq!(writes(&mut buffer, 360, true), [1]);
    }

    #[test]
    fn a_commit_waits_only_for_what_the_buffers_hold() {
        let mut buffer = LogBuffer::default();
        buffer.add(100_000);
        assert_eq!(buffer.overflow(&LIMITS), 18_080);
        assert_eq!(buffer.end_of_buffered(&LIMITS), 81_920);
    }
}
