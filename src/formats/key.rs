//! Key files.

use std::path::Path;

use super::{
    diagnostic::{InputError, Origin},
    file::{self, Encoding},
};
use crate::model::key::Key;

/// Room for blank lines around the digits.
const MAX_BYTES: u64 = 4096;

impl Key {
    /// Reads 64 hexadecimal digits, as `openssl rand -hex 32` writes them. No error shows any of the file.
    ///
    /// # Errors
    /// If the file cannot be read, or holds anything else.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let text =
            std::io::read_to_string(Encoding::default().decode(&file::read(path, MAX_BYTES)?[..]));
        let key = hex::FromHex::from_hex(text.map_err(file::unreadable(path))?.trim()).map(Self);
        let remedy = "a key is 64 hexadecimal digits; make one with `openssl rand -hex 32`";
        key.map_err(|_| {
            Origin::file(&path.display().to_string())
                .fault("this is not a key", remedy)
                .into()
        })
    }
}
