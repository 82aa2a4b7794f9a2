//! A temporary file for the blocks of simulated files that are durable, so that a long run's logs take no memory.

use std::{io, sync::Arc};

use parking_lot::Mutex;

use crate::platform::disk::File;

pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// Its file is made when it is first needed, and has no name.
#[derive(Default)]
pub(super) struct Spill(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    file: Option<Box<dyn File>>,
    end: u64,
    free: Vec<u64>,
}

/// Dropping it frees its place.
pub(super) struct Block {
    spill: Arc<Spill>,
    offset: u64,
}

impl Spill {
    pub fn store(self: &Arc<Self>, bytes: &[u8]) -> io::Result<Block> {
        let mut blocks = self.0.lock();
        let file = match blocks.file.take() {
            Some(file) => file,
            None => Box::new(tempfile::tempfile()?),
        };
        let offset = blocks.free.last().copied().unwrap_or(blocks.end);
        blocks.file.insert(file).write_all_at(bytes, offset)?;
        if blocks.free.pop().is_none() {
            blocks.end += BLOCK_BYTES as u64;
        }
        Ok(Block {
            spill: Arc::clone(self),
            offset,
        })
    }
}

impl Block {
    pub fn read(&self, buffer: &mut [u8], offset: usize) -> io::Result<()> {
        let blocks = self.spill.0.lock();
        let file = blocks.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        file.read_exact_at(buffer, self.offset + offset as u64)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.spill.0.lock().free.push(self.offset);
    }
}
