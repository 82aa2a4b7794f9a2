//! Users' files: reading them, turning their bytes into text, and writing them whole.
#![expect(
    clippy::disallowed_types,
    reason = "inputs are read before there is a platform"
)]

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
    str::FromStr,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::diagnostic::{Diagnostic, InputError, Origin};

const BUFFER_BYTES: usize = 64 << 10;

/// The encoding of a text file that has no byte-order mark: UTF-8 by default. It is parsed from a label of the WHATWG
/// standard, such as `windows-1252` or `utf-16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

/// A label that names no [`Encoding`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a known encoding: use one such as utf-8, utf-16le or windows-1252, and convert EBCDIC with iconv"
)]
pub struct EncodingError(String);

impl Default for Encoding {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.0.name())
    }
}

impl FromStr for Encoding {
    type Err = EncodingError;

    fn from_str(label: &str) -> Result<Self, EncodingError> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
            .map(Self)
            .ok_or_else(|| EncodingError(label.to_owned()))
    }
}

impl Encoding {
    /// `bytes` as UTF-8, with U+FFFD for whatever was not valid.
    pub fn decode(self, bytes: impl Read) -> impl BufRead {
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.0))
            .bom_override(true)
            .strip_bom(true)
            .build(bytes);
        BufReader::with_capacity(BUFFER_BYTES, decoder)
    }
}

pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> InputError + Copy {
    move |cause| InputError::Unreadable {
        path: path.to_owned(),
        cause,
    }
}

/// At most one byte more than `limit`, so that a reader can refuse a file that is too large without holding it.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(unreadable(path))?;
    Ok(bytes)
}

/// Writes a file so that it appears whole or not at all.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    let directory = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let mut out = io::BufWriter::new(
        builder
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(directory)?,
    );
    write(&mut out)?;
    let file = out.into_inner()?;
    file.as_file().sync_data()?;
    Ok(file.persist(path).map(drop)?)
}

/// A text file's first 64 KiB, and a reader of all of it. A file that is not text is refused.
pub(crate) fn open_text(
    path: &Path,
    encoding: Encoding,
) -> Result<(String, impl BufRead + use<>), InputError> {
    let mut reader = encoding.decode(File::open(path).map_err(unreadable(path))?);
    let mut start = Vec::new();
    reader
        .by_ref()
        .take(BUFFER_BYTES as u64)
        .read_to_end(&mut start)
        .map_err(unreadable(path))?;
    let text = String::from_utf8_lossy(&start).into_owned();
    check_is_text(&path.display().to_string(), &text)?;
    Ok((text, io::Cursor::new(start).chain(reader)))
}

/// The rest of a text file, unless there is more than `limit`.
pub(crate) fn read_text(path: &Path, reader: impl Read, limit: u64) -> Result<String, InputError> {
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::with_capacity(size.min(limit) as usize + 1);
    reader
        .take(if size > 2 * limit { 0 } else { limit + 1 })
        .read_to_end(&mut bytes)
        .map_err(unreadable(path))?;
    if size > 2 * limit || bytes.len() as u64 > limit {
        let remedy = format!("keep it to {}, or split it", bytesize::ByteSize(limit));
        return Err(Origin::file(&path.display().to_string())
            .fault("this file is too large", remedy)
            .into());
    }
    String::from_utf8(bytes).map_err(|error| unreadable(path)(io::Error::other(error)))
}

fn check_is_text(name: &str, start: &str) -> Result<(), Diagnostic> {
    let (problem, remedy) = if start.starts_with("PK\u{3}\u{4}") {
        (
            "this is a zip archive or a workbook",
            "unpack it, or save the sheet as CSV",
        )
    } else if start.contains('\0') {
        (
            "this is binary, not text",
            "if it is raw SMF, convert it with mq-smf-csv (mqsmfcsv -i FILE -o DIR) and give the CSV files; \
             if it is UTF-16 with no byte-order mark, use --encoding utf-16le",
        )
    } else if start.matches('\u{fffd}').count() * 4 > start.chars().count() {
        (
            "this is not text in the encoding given",
            "if it is EBCDIC, convert it with iconv -f IBM1047; otherwise use --encoding",
        )
    } else {
        return Ok(());
    };
    Err(Origin::file(name).fault(problem, remedy))
}
