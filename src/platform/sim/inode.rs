//! One simulated file: what a read sees, and what would be left after a power loss.

use std::{
    io::{self, ErrorKind},
    sync::Arc,
};

use super::spill::{BLOCK_BYTES, Block, Spill};

pub(super) const SECTOR: usize = 512;

#[derive(Default)]
pub(super) struct Inode {
    /// The file's first blocks, all durable.
    spilled: Vec<Block>,
    /// What a read sees after those. Beyond it, up to `length`, is a hole.
    cached: Vec<u8>,
    length: usize,
    durable_length: usize,
    /// The sectors in which the platter differs from the cache. None is in a spilled block.
    behind: Vec<Sector>,
}

struct Sector {
    /// In `cached`.
    start: usize,
    platter: Platter,
    /// A failed sync marks its sectors clean without writing them, as Linux does.
    is_dirty: bool,
}

/// What the platter holds of a sector, before its trailing zeros.
enum Platter {
    /// So many of the cached bytes. A log only adds to its sectors, so most need no copy.
    Prefix(usize),
    Bytes(Vec<u8>),
}

impl Inode {
    pub fn length(&self) -> usize {
        self.length
    }

    /// What it takes of the disk.
    #[inline]
    pub fn used(&self) -> usize {
        self.spilled_bytes() + self.cached.len()
    }

    pub fn set_length(&mut self, length: usize) -> io::Result<()> {
        self.bring_back_from(length)?;
        self.length = length;
        self.cached.truncate(length - self.spilled_bytes());
        self.cached.shrink_to_fit();
        Ok(())
    }

    pub fn read(&self, mut buffer: &mut [u8], mut offset: usize) -> io::Result<()> {
        if offset + buffer.len() > self.length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        while let Some(block) = self.spilled.get(offset / BLOCK_BYTES) {
            let within = offset % BLOCK_BYTES;
            let (piece, rest) = buffer.split_at_mut(buffer.len().min(BLOCK_BYTES - within));
            block.read(piece, within)?;
            if rest.is_empty() {
                return Ok(());
            }
            offset += piece.len();
            buffer = rest;
        }
        let cached = self
            .cached
            .get(offset - self.spilled_bytes()..)
            .unwrap_or_default();
        let (data, hole) = buffer.split_at_mut(cached.len().min(buffer.len()));
        data.copy_from_slice(&cached[..data.len()]);
        hole.fill(0);
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8], offset: usize) -> io::Result<()> {
        self.bring_back_from(offset)?;
        self.length = self.length.max(offset + bytes.len());
        let offset = offset - self.spilled_bytes();
        let end = offset + bytes.len();
        let known = self.behind.len();
        let mut start = offset - offset % SECTOR;
        while start < end {
            self.make_dirty(start, offset, known);
            start += SECTOR;
        }
        if offset == self.cached.len() {
            self.cached.extend_from_slice(bytes);
        } else {
            self.cached.resize(self.cached.len().max(end), 0);
            self.cached[offset..end].copy_from_slice(bytes);
        }
        Ok(())
    }

    #[inline]
    pub fn sync(&mut self, spill: &Arc<Spill>) {
        self.behind.retain(|sector| !sector.is_dirty);
        self.durable_length = self.length;
        if self.cached.len() >= 2 * BLOCK_BYTES && self.behind.is_empty() {
            self.spill_to(spill);
        }
    }

    pub fn fail_sync(&mut self) {
        for sector in &mut self.behind {
            sector.is_dirty = false;
        }
    }

    /// Each dirty sector, and a new length, survives or not by itself.
    pub fn lose_power(&mut self, mut survives: impl FnMut() -> bool) {
        for sector in std::mem::take(&mut self.behind) {
            if sector.is_dirty && survives() {
                continue;
            }
            let end = self.cached.len().min(sector.start + SECTOR);
            let cached = self.cached.get_mut(sector.start..end).unwrap_or_default();
            let kept = match &sector.platter {
                Platter::Prefix(kept) => cached.len().min(*kept),
                Platter::Bytes(bytes) => {
                    let kept = cached.len().min(bytes.len());
                    cached[..kept].copy_from_slice(&bytes[..kept]);
                    kept
                }
            };
            cached[kept..].fill(0);
        }
        if self.length != self.durable_length && !survives() {
            self.length = self.durable_length;
            self.cached.truncate(self.length - self.spilled_bytes());
        }
        self.durable_length = self.length;
    }

    #[inline]
    fn spilled_bytes(&self) -> usize {
        self.spilled.len() * BLOCK_BYTES
    }

    /// For a write from `offset` on. The first `known` of the sectors behind were so before that write.
    #[inline]
    fn make_dirty(&mut self, start: usize, offset: usize, known: usize) {
        let cached = self.cached.get(start..).unwrap_or_default();
        let place = self.behind[..known]
            .iter()
            .rposition(|sector| sector.start == start)
            .unwrap_or_else(|| {
                let platter = Platter::Prefix(cached.len().min(SECTOR));
                self.behind.push(Sector {
                    start,
                    platter,
                    is_dirty: true,
                });
                self.behind.len() - 1
            });
        let sector = &mut self.behind[place];
        sector.is_dirty = true;
        if let Platter::Prefix(kept) = sector.platter
            && kept > 0
            && offset < start + kept
        {
            sector.platter = Platter::Bytes(cached[..kept.min(cached.len())].to_vec());
        }
    }

    /// What the temporary file cannot take stays in memory.
    #[cold]
    fn spill_to(&mut self, spill: &Arc<Spill>) {
        let before = self.spilled_bytes();
        let stored = self
            .cached
            .chunks_exact(BLOCK_BYTES)
            .map_while(|block| spill.store(block).ok());
        self.spilled.extend(stored);
        self.cached.drain(..self.spilled_bytes() - before);
        self.cached.shrink_to(4 * BLOCK_BYTES);
    }

    /// Caches the spilled blocks from the one that holds `offset` on, so that they can change.
    #[inline]
    fn bring_back_from(&mut self, offset: usize) -> io::Result<()> {
        if offset >= self.spilled_bytes() {
            return Ok(());
        }
        let first = offset / BLOCK_BYTES;
        let mut bytes = vec![0; (self.spilled.len() - first) * BLOCK_BYTES];
        for (block, piece) in self.spilled[first..]
            .iter()
            .zip(bytes.chunks_exact_mut(BLOCK_BYTES))
        {
            block.read(piece, 0)?;
        }
        for sector in &mut self.behind {
            sector.start += bytes.len();
        }
        self.spilled.truncate(first);
        self.cached.splice(..0, bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durable_blocks_leave_memory_and_can_still_be_read_changed_and_cut() {
        let mut expected: Vec<u8> = (0..3 * BLOCK_BYTES + 700)
            .map(|at| (at % 251) as u8)
            .collect();
        let mut inode = Inode::default();
        let contents = |inode: &Inode| {
            let mut bytes = vec![0; inode.length() - 5];
            inode.read(&mut bytes, 5).unwrap();
            bytes
        };
        inode.write(&expected, 0).unwrap();
        inode.sync(&Arc::default());
        assert_eq!(inode.cached.len(), 700);
        assert!(contents(&inode) == expected[5..]);

        inode.write(&[9; 10], expected.len()).unwrap();
        inode.write(&[9; 10], BLOCK_BYTES + 1).unwrap();
        inode.lose_power(|| false);
        assert!(contents(&inode) == expected[5..]);

        inode.set_length(100).unwrap();
        expected.truncate(100);
        assert_eq!(contents(&inode), expected[5..]);
    }
}
