//! The library, the headers and the copybooks that the binary carries, and writing them out.
#![expect(clippy::disallowed_methods, reason = "they are no part of a group")]

use std::{
    env::consts::DLL_EXTENSION,
    fs,
    io::{self, Write},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

const INCLUDES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/includes.rs"));
/// Each library, and the names that programs know it by.
const LIBRARIES: [(&[u8], [&str; 4]); 2] = [
    (
        include_bytes!(concat!(env!("OUT_DIR"), "/mqm.library")),
        ["mqm", "mqm_r", "mqic", "mqic_r"],
    ),
    (
        include_bytes!(concat!(env!("OUT_DIR"), "/mqmcb.library")),
        ["mqmcb", "mqmcb_r", "mqicb", "mqicb_r"],
    ),
];
/// It marks a directory as plexq's, so that IBM's own files are never replaced.
const MARK: &str = ".plexq-sdk";

/// Writes C headers and COBOL copybooks to `inc/` and the libraries to `lib64/`, as builds expect of `MQ_FILE_PATH`.
///
/// # Errors
/// If a file cannot be written, or `directory` has an `inc/` or a `lib64/` that is not plexq's.
pub fn write_sdk(directory: impl AsRef<Path>) -> io::Result<()> {
    let directory = directory.as_ref();
    let includes = directory.join("inc");
    let libraries = directory.join("lib64");
    let is_used =
        |path: &Path| fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
    if (is_used(&includes) || is_used(&libraries)) && !directory.join(MARK).exists() {
        let text = "it has an inc or a lib64 that plexq did not write; choose another directory";
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, text));
    }
    fs::create_dir_all(&includes)?;
    fs::write(directory.join(MARK), "")?;
    for (name, text) in INCLUDES {
        fs::write(includes.join(name), text)?;
    }
    link(".", &includes.join("cobcpy64"))?;
    write_libraries(&libraries)
}

pub(crate) fn write_libraries(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for (bytes, names) in LIBRARIES {
        let [first, others @ ..] = names.map(|name| format!("lib{name}.{DLL_EXTENSION}"));
        // Writing in place would crash a program that has the old one loaded.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(bytes)?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(0o755))?;
        file.persist(directory.join(&first))?;
        for other in others {
            link(&first, &directory.join(other))?;
        }
    }
    Ok(())
}

fn link(target: &str, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        return Ok(());
    }
    symlink(target, path)
}
