//! One flat directory of files. Calls block, so the engine makes them only where the platform allows.

use std::{io, path::PathBuf};

pub(crate) trait Disk: Send + Sync {
    /// The path to show for a file in messages. An empty name gives the directory's.
    fn path(&self, name: &str) -> PathBuf;

    /// Keeps other processes out until the guard is dropped. `None` if one is in already.
    fn lock(&self) -> io::Result<Option<Box<dyn Send>>>;

    fn list(&self) -> io::Result<Vec<String>>;

    /// Makes an empty file that only its owner can read, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;

    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn File>>;

    fn open_to_write(&self, name: &str) -> io::Result<Box<dyn File>>;

    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, name: &str) -> io::Result<()>;

    /// Takes away all access but the owner's. An empty name stands for the directory.
    fn make_private(&self, name: &str) -> io::Result<()>;

    /// Makes creations, renames and removals durable.
    fn sync_directory(&self) -> io::Result<()>;

    fn free_bytes(&self) -> io::Result<u64>;

    /// Forgets what was not durable. Only a simulated disk can; a real one keeps its page cache.
    fn lose_power(&self) {}
}

pub(crate) trait File: Send + Sync {
    fn length(&self) -> io::Result<u64>;

    /// Cuts the file, or extends it with a hole that reads as zeros.
    fn set_length(&self, length: u64) -> io::Result<()>;

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Gives part of a hole real blocks, so that later writes there sync without a change of metadata.
    fn prewrite(&self, offset: u64, length: usize) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::{live::RealDisk, sim::SimulatedDisk};

    fn keeps_the_contract(disk: &dyn Disk) {
        let guard = disk.lock().unwrap();
        assert!(guard.is_some() && disk.lock().unwrap().is_none());
        drop(guard);

        let file = disk.create("a").unwrap();
        file.set_length(10).unwrap();
        file.write_all_at(b"abc", 2).unwrap();
        file.prewrite(5, 3).unwrap();
        file.sync().unwrap();
        disk.rename("a", "b").unwrap();
        disk.sync_directory().unwrap();
        disk.lose_power();

        assert_eq!(disk.list().unwrap(), ["b"]);
        assert_eq!(
            disk.open_to_read("a").err().unwrap().kind(),
            io::ErrorKind::NotFound
        );
        let file = disk.open_to_write("b").unwrap();
        let mut read = [1; 10];
        file.read_exact_at(&mut read, 0).unwrap();
        assert_eq!(&read, b"\0\0abc\0\0\0\0\0");
        assert_eq!(
            file.read_exact_at(&mut read, 1).unwrap_err().kind(),
            io::ErrorKind::UnexpectedEof
        );

        file.set_length(3).unwrap();
        disk.remove("b").unwrap();
        assert_eq!((file.length().unwrap(), disk.list().unwrap().len()), (3, 0));
    }

    #[test]
    fn the_real_and_the_simulated_disk_agree() {
        let directory = tempfile::tempdir().unwrap();
        keeps_the_contract(&RealDisk::at(directory.path()).unwrap());
        keeps_the_contract(&SimulatedDisk::new(1));
    }
}
