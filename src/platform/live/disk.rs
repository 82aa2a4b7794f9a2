//! A real directory.

use std::{
    fs::{self, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::platform::disk::{Disk, File};

const OWNER_ONLY_FILE: u32 = 0o600;
const OWNER_ONLY_DIRECTORY: u32 = 0o700;
const GROUP_AND_OTHERS: u32 = 0o077;
/// It marks a directory that is meant for everyone, such as `/tmp`.
const STICKY: u32 = 0o1000;

pub(crate) struct RealDisk(PathBuf);

impl RealDisk {
    /// Creates the directory, durably, if it is not there.
    pub fn at(directory: &Path) -> io::Result<Self> {
        let directory = std::path::absolute(directory)?;
        let missing = directory
            .ancestors()
            .take_while(|ancestor| !ancestor.exists())
            .count();
        fs::DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY_DIRECTORY)
            .create(&directory)?;
        directory
            .ancestors()
            .skip(1)
            .take(missing)
            .try_for_each(|parent| fs::File::open(parent)?.sync_all())?;
        Ok(Self(directory))
    }

    /// Creates nothing.
    pub fn existing(directory: &Path) -> io::Result<Self> {
        Ok(Self(directory.canonicalize()?))
    }
}

/// Unlocks explicitly, since a child process between fork and exec would keep a merely closed file locked.
struct Lock(fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file unlocks it too.
        let _ = self.0.unlock();
    }
}

impl Disk for RealDisk {
    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() {
            self.0.clone()
        } else {
            self.0.join(name)
        }
    }

    fn lock(&self) -> io::Result<Option<Box<dyn Send>>> {
        // Locking the directory itself writes nothing into one that is then refused.
        let directory = fs::File::open(&self.0)?;
        match directory.try_lock() {
            Ok(()) => Ok(Some(Box::new(Lock(directory)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.0)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(
            fs::File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(true)
                .mode(OWNER_ONLY_FILE)
                .open(self.path(name))?,
        ))
    }

    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(fs::File::open(self.path(name))?))
    }

    fn open_to_write(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(
            fs::File::options()
                .read(true)
                .write(true)
                .open(self.path(name))?,
        ))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn make_private(&self, name: &str) -> io::Result<()> {
        let path = self.path(name);
        let mode = fs::metadata(&path)?.permissions().mode();
        if mode & GROUP_AND_OTHERS == 0 || mode & STICKY != 0 {
            return Ok(());
        }
        fs::set_permissions(path, fs::Permissions::from_mode(mode & !GROUP_AND_OTHERS))
    }

    fn sync_directory(&self) -> io::Result<()> {
        fs::File::open(&self.0)?.sync_all()
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let statistics = rustix::fs::statvfs(&self.0)?;
        Ok(statistics.f_bavail.saturating_mul(statistics.f_frsize))
    }
}

impl File for fs::File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        FileExt::read_exact_at(self, buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        FileExt::write_all_at(self, bytes, offset)
    }

    fn prewrite(&self, offset: u64, length: usize) -> io::Result<()> {
        // In pieces, or the kernel caches one huge page and counts all of it as written at every small sync.
        static ZEROS: [u8; 64 << 10] = [0; _];
        (0..length).step_by(ZEROS.len()).try_for_each(|done| {
            FileExt::write_all_at(
                self,
                &ZEROS[..ZEROS.len().min(length - done)],
                offset + done as u64,
            )
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
