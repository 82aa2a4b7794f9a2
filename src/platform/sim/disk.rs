//! A disk that knows which bytes are durable, and fails when told to.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, MutexGuard};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{inode::Inode, spill::Spill};
use crate::platform::disk::{Disk, File};

#[derive(Clone)]
pub(crate) struct SimulatedDisk {
    volume: Arc<Mutex<Volume>>,
    /// It has been given a capacity or a fault. Until then, writes and syncs need not ask the volume.
    may_fail: Arc<AtomicBool>,
    spill: Arc<Spill>,
}

struct Volume {
    names: BTreeMap<String, Arc<Mutex<Inode>>>,
    durable_names: BTreeMap<String, Arc<Mutex<Inode>>>,
    locked: bool,
    capacity: Option<u64>,
    syncs_to_fail: u32,
    /// Once this many more changes have been made, every one fails until the power is lost.
    changes_left: Option<u64>,
    random: Xoshiro256PlusPlus,
}

struct Handle {
    disk: SimulatedDisk,
    inode: Arc<Mutex<Inode>>,
}

struct Lock(SimulatedDisk);

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        let volume = Volume {
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            locked: false,
            capacity: None,
            syncs_to_fail: 0,
            changes_left: None,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        };
        Self {
            volume: Arc::new(Mutex::new(volume)),
            may_fail: Arc::default(),
            spill: Arc::default(),
        }
    }

    pub fn fail_next_syncs(&self, count: u32) {
        self.volume_to_fail().syncs_to_fail = count;
    }

    /// Lets `changes` more calls change the disk, then fails them all until the power is lost. `None` mends it.
    pub fn stop_after(&self, changes: Option<u64>) {
        self.volume_to_fail().changes_left = changes;
    }

    #[cfg(test)]
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.volume_to_fail().capacity = bytes;
    }

    fn volume_to_fail(&self) -> MutexGuard<'_, Volume> {
        self.may_fail.store(true, Relaxed);
        self.volume.lock()
    }

    fn change(&self) -> io::Result<MutexGuard<'_, Volume>> {
        let mut volume = self.volume.lock();
        if let Some(left) = &mut volume.changes_left {
            *left = left
                .checked_sub(1)
                .ok_or_else(|| io::Error::other("the disk has stopped"))?;
        }
        Ok(volume)
    }

    fn handle(&self, inode: Arc<Mutex<Inode>>) -> Box<dyn File> {
        Box::new(Handle {
            disk: self.clone(),
            inode,
        })
    }
}

impl Volume {
    fn free_bytes(&self) -> u64 {
        let used = || {
            self.names
                .values()
                .map(|inode| inode.lock().used() as u64)
                .sum()
        };
        self.capacity
            .map_or(u64::MAX, |capacity| capacity.saturating_sub(used()))
    }

    fn next_sync(&mut self) -> io::Result<()> {
        if self.syncs_to_fail == 0 {
            return Ok(());
        }
        self.syncs_to_fail -= 1;
        Err(io::Error::other("the sync failed"))
    }
}

impl Disk for SimulatedDisk {
    fn path(&self, name: &str) -> PathBuf {
        ["(simulated)", name].iter().collect()
    }

    fn lock(&self) -> io::Result<Option<Box<dyn Send>>> {
        let taken = std::mem::replace(&mut self.volume.lock().locked, true);
        Ok(if taken {
            None
        } else {
            Some(Box::new(Lock(self.clone())))
        })
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.volume.lock().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let inode = Arc::default();
        self.change()?
            .names
            .insert(name.to_owned(), Arc::clone(&inode));
        Ok(self.handle(inode))
    }

    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn File>> {
        let inode = self
            .volume
            .lock()
            .names
            .get(name)
            .cloned()
            .ok_or(ErrorKind::NotFound)?;
        Ok(self.handle(inode))
    }

    fn open_to_write(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open_to_read(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut volume = self.change()?;
        let inode = volume.names.remove(from).ok_or(ErrorKind::NotFound)?;
        volume.names.insert(to.to_owned(), inode);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change()?
            .names
            .remove(name)
            .map(drop)
            .ok_or(ErrorKind::NotFound.into())
    }

    /// It has no other users.
    fn make_private(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        let mut volume = self.change()?;
        volume.next_sync()?;
        volume.durable_names = volume.names.clone();
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(self.volume.lock().free_bytes())
    }

    /// Each unsynced name and sector survives or not by itself, in no order.
    fn lose_power(&self) {
        let Volume {
            names,
            durable_names,
            random,
            changes_left,
            syncs_to_fail,
            ..
        } = &mut *self.volume.lock();
        *changes_left = None;
        *syncs_to_fail = 0;
        let survival = [0.0, 0.5, 0.9, 1.0][random.random_range(0..4_u32) as usize];
        let every_name: BTreeSet<_> = names.keys().chain(durable_names.keys()).cloned().collect();
        *names = every_name
            .into_iter()
            .filter_map(|name| {
                let inode = if random.random_bool(survival) {
                    names.get(&name)
                } else {
                    durable_names.get(&name)
                };
                Some((name, Arc::clone(inode?)))
            })
            .collect();
        durable_names.clone_from(names);
        for inode in names.values() {
            inode.lock().lose_power(|| random.random_bool(survival));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.volume.lock().locked = false;
    }
}

impl File for Handle {
    fn length(&self) -> io::Result<u64> {
        Ok(self.inode.lock().length() as u64)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        drop(self.disk.change()?);
        self.inode.lock().set_length(length as usize)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.inode.lock().read(buffer, offset as usize)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let free = if self.disk.may_fail.load(Relaxed) {
            self.disk.change()?.free_bytes()
        } else {
            u64::MAX
        };
        let mut inode = self.inode.lock();
        let room = (inode.used() as u64)
            .saturating_add(free)
            .saturating_sub(offset);
        let fitting = &bytes[..room.min(bytes.len() as u64) as usize];
        if !fitting.is_empty() {
            inode.write(fitting, offset as usize)?;
        }
        if fitting.len() < bytes.len() {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }

    fn prewrite(&self, _offset: u64, _length: usize) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if self.disk.may_fail.load(Relaxed) {
            let outcome = self.disk.change()?.next_sync();
            outcome.inspect_err(|_| self.inode.lock().fail_sync())?;
        }
        self.inode.lock().sync(&self.disk.spill);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{super::inode::SECTOR, *};

    fn durable_file(disk: &SimulatedDisk) -> Box<dyn File> {
        let file = disk.create("log").unwrap();
        file.write_all_at(&[1; 4 * SECTOR], 0).unwrap();
        file.sync().unwrap();
        disk.sync_directory().unwrap();
        file
    }

    fn sectors(file: &dyn File) -> [u8; 4] {
        let mut bytes = [0; 4 * SECTOR];
        file.read_exact_at(&mut bytes, 0).unwrap();
        std::array::from_fn(|sector| bytes[sector * SECTOR])
    }

    #[test]
    fn unsynced_sectors_land_in_any_combination_and_synced_ones_stay() {
        let outcomes: BTreeSet<_> = (0..200)
            .map(|seed| {
                let disk = SimulatedDisk::new(seed);
                let file = durable_file(&disk);
                file.write_all_at(&[2; 2 * SECTOR], SECTOR as u64).unwrap();
                disk.lose_power();
                sectors(&*file)
            })
            .collect();
        assert_eq!(
            outcomes,
            [[1, 1, 1, 1], [1, 1, 2, 1], [1, 2, 1, 1], [1, 2, 2, 1]].into()
        );
    }

    #[test]
    fn after_a_failed_sync_only_a_rewrite_reaches_the_platter() {
        let disk = SimulatedDisk::new(1);
        let file = durable_file(&disk);
        file.write_all_at(&[2; 2 * SECTOR], 0).unwrap();
        disk.fail_next_syncs(1);
        file.sync().unwrap_err();
        file.write_all_at(&[2; SECTOR], 0).unwrap();
        file.sync().unwrap();
        assert_eq!(sectors(&*file), [2, 2, 1, 1]);
        disk.lose_power();
        assert_eq!(sectors(&*file), [2, 1, 1, 1]);
    }
}
