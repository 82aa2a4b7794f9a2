//! Small files of a header line and JSON, then a line for each amendment since the file was written whole.
//! Each is kept twice, so that losing one loses nothing. A copy with any bad line counts as damaged.
//!
//! A header's CRC-32, in hex, covers `VERSION GENERATION`, a newline and the JSON. In format 1 it covers only the JSON.

use std::{io, path::Path};

use serde::{Serialize, de::DeserializeOwned};

use super::error::{At, StorageError};
use crate::{
    model::units::{KIB, MIB},
    platform::disk::Disk,
};

/// The version of everything in a directory.
pub(super) const FORMAT_VERSION: u32 = 2;
/// Several times a catalogue with every limit reached.
const MAX_BYTES: u64 = 256 * MIB;

/// Amendments may grow to the length of the rest, or to this, before the document is written whole again.
const LEAST_AMENDMENT_BYTES: u64 = 64 * KIB;

pub(super) trait Document: DeserializeOwned {
    type Amendment: DeserializeOwned;

    fn amend(&mut self, amendment: &Self::Amendment);
}

/// Of both copies, as this process last wrote them.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    /// Without the amendments.
    whole: u64,
    all: u64,
}

/// The later of a document's intact copies.
pub(super) struct Found<T> {
    pub value: T,
    /// Counts the document's writes. It is 0 in format 1.
    pub generation: u64,
    pub version: u32,
    /// The other copy, if that is damaged, missing or older.
    pub bad_copy: Option<String>,
    pub is_amended: bool,
    /// Only a salvage accepts this: the amendments from this offset on are damaged, and were left out.
    pub cut_at: Option<u64>,
}

pub(crate) enum WriteFailure {
    Unchanged(StorageError),
    /// The next opening may find either the old document or the new one.
    Unknown(StorageError),
}

/// One file whose checksum matches.
struct Intact {
    name: String,
    version: u32,
    /// Of the last amendment, if there is one.
    generation: u64,
    json: Vec<u8>,
    amendments: Vec<Vec<u8>>,
    cut_at: Option<u64>,
}

/// A header line, and the JSON that it vouches for.
struct Part<'a> {
    version: u32,
    generation: u64,
    json: &'a [u8],
}

impl Lengths {
    pub fn has_room_to_amend(self) -> bool {
        self.all - self.whole < self.whole.max(LEAST_AMENDMENT_BYTES)
    }
}

impl<T> Found<T> {
    /// Whether writing it again would add a copy or mend one.
    pub fn needs_writing(&self) -> bool {
        self.version < FORMAT_VERSION || self.bad_copy.is_some()
    }
}

impl From<WriteFailure> for StorageError {
    fn from(failure: WriteFailure) -> Self {
        match failure {
            WriteFailure::Unchanged(error) | WriteFailure::Unknown(error) => error,
        }
    }
}

/// The names of a document's two files.
pub(super) fn copies(name: &str) -> [String; 2] {
    [name.to_owned(), format!("{name}.copy")]
}

pub(super) fn read<T: Document>(disk: &dyn Disk, name: &str) -> Result<Found<T>, StorageError> {
    let [first_name, second_name] = copies(name);
    let (chosen, bad_copy) = match (read_copy(disk, &first_name), read_copy(disk, &second_name)) {
        (Err(error @ StorageError::NewerFormat { .. }), _)
        | (_, Err(error @ StorageError::NewerFormat { .. })) => {
            return Err(error);
        }
        (Ok(first), Ok(second)) if first.generation > second.generation => {
            (first, Some(second_name))
        }
        (Ok(first), Ok(second)) if first.generation < second.generation => {
            (second, Some(first_name))
        }
        (Ok(first), Ok(second))
            if first.json == second.json && first.amendments == second.amendments =>
        {
            (first, None)
        }
        (Ok(_), Ok(_)) => {
            return Err(StorageError::damaged(
                &disk.path(name),
                0_u64,
                "its two copies disagree",
            ));
        }
        (Ok(first), Err(StorageError::Missing { .. })) if first.version == 1 => (first, None),
        (Ok(first), Err(_)) => (first, Some(second_name)),
        (Err(_), Ok(second)) => (second, Some(first_name)),
        (Err(StorageError::Missing { .. }), Err(error @ StorageError::Damaged { .. }))
        | (Err(error), Err(_)) => {
            return Err(error);
        }
    };
    parse(disk, chosen, bad_copy)
}

/// For a salvage: the latest that either copy can give, whatever is wrong with the rest.
pub(super) fn read_any<T: Document>(disk: &dyn Disk, name: &str) -> Result<Found<T>, StorageError> {
    read(disk, name).or_else(|error| {
        let intact = copies(name)
            .into_iter()
            .filter_map(|copy| read_until_damage(disk, &copy).ok());
        let intact = intact.rev().max_by_key(|copy| copy.generation);
        parse(disk, intact.ok_or(error)?, None)
    })
}

/// Both copies are durable under temporary names before either is renamed.
pub(super) fn write(
    disk: &dyn Disk,
    name: &str,
    generation: u64,
    value: &impl Serialize,
) -> Result<Lengths, WriteFailure> {
    let bytes = encode_part(disk, name, generation, value)?;
    for copy in copies(name) {
        let temporary = temporary_name(&copy);
        stage(disk, &temporary, &bytes)
            .at(&disk.path(&temporary))
            .map_err(WriteFailure::Unchanged)?;
    }
    for copy in copies(name) {
        disk.rename(&temporary_name(&copy), &copy)
            .at(&disk.path(&copy))
            .map_err(WriteFailure::Unknown)?;
    }
    disk.sync_directory()
        .at(&disk.path(name))
        .map_err(WriteFailure::Unknown)?;
    Ok(Lengths {
        whole: bytes.len() as u64,
        all: bytes.len() as u64,
    })
}

/// Whether both copies are still as they were written.
pub(super) fn has_lengths(disk: &dyn Disk, name: &str, lengths: Lengths) -> bool {
    let length_of = |copy: &String| disk.open_to_read(copy)?.length();
    copies(name)
        .iter()
        .all(|copy| length_of(copy).is_ok_and(|length| length == lengths.all))
}

/// One copy is durable before the other is touched, so a power loss tears at most one.
pub(super) fn append(
    disk: &dyn Disk,
    name: &str,
    lengths: Lengths,
    generation: u64,
    amendment: &impl Serialize,
) -> Result<Lengths, WriteFailure> {
    let mut bytes = encode_part(disk, name, generation, amendment)?;
    bytes.insert(0, b'\n');
    let copies = copies(name);
    for (place, copy) in copies.iter().enumerate() {
        let Err(error) = append_to(disk, copy, &bytes, lengths.all).at(&disk.path(copy)) else {
            continue;
        };
        // The copy that may be torn is mended first, while the other is sound.
        let undone = copies[..=place]
            .iter()
            .rev()
            .try_for_each(|copy| cut_back(disk, copy, lengths.all));
        return Err(if undone.is_ok() {
            WriteFailure::Unchanged(error)
        } else {
            WriteFailure::Unknown(error)
        });
    }
    Ok(Lengths {
        all: lengths.all + bytes.len() as u64,
        ..lengths
    })
}

/// A header line and a line of JSON.
fn encode_part(
    disk: &dyn Disk,
    name: &str,
    generation: u64,
    value: &impl Serialize,
) -> Result<Vec<u8>, WriteFailure> {
    let json = serde_json::to_vec(value)
        .map_err(io::Error::from)
        .at(&disk.path(name))
        .map_err(WriteFailure::Unchanged)?;
    let header = header_for(FORMAT_VERSION, generation, &json);
    Ok([header.as_bytes(), &json].concat())
}

fn append_to(disk: &dyn Disk, name: &str, bytes: &[u8], end: u64) -> io::Result<()> {
    let file = disk.open_to_write(name)?;
    file.write_all_at(bytes, end)?;
    file.sync()
}

fn cut_back(disk: &dyn Disk, name: &str, length: u64) -> io::Result<()> {
    let file = disk.open_to_write(name)?;
    file.set_length(length)?;
    file.sync()
}

fn stage(disk: &dyn Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let file = disk.create(name)?;
    file.write_all_at(bytes, 0)?;
    file.sync()
}

fn read_copy(disk: &dyn Disk, name: &str) -> Result<Intact, StorageError> {
    let intact = read_until_damage(disk, name)?;
    match intact.cut_at {
        Some(offset) => Err(StorageError::damaged(
            &disk.path(name),
            offset,
            "an amendment is not intact",
        )),
        None => Ok(intact),
    }
}

fn read_until_damage(disk: &dyn Disk, name: &str) -> Result<Intact, StorageError> {
    let path = disk.path(name);
    let damaged = |fault| StorageError::damaged(&path, 0_u64, fault);
    let file = disk.open_to_read(name).at(&path)?;
    let length = file.length().at(&path)?;
    if length > MAX_BYTES {
        return Err(damaged("it is far too long"));
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0).at(&path)?;

    let mut lines = bytes.split(|&byte| byte == b'\n');
    let header = lines.next().unwrap_or_default();
    let whole = read_part(&path, header, lines.next().unwrap_or_default())?;
    let mut intact = Intact {
        name: name.to_owned(),
        version: whole.version,
        generation: whole.generation,
        json: whole.json.to_vec(),
        amendments: Vec::new(),
        cut_at: None,
    };
    let mut end = header.len() + 1 + intact.json.len();
    while let Some(header) = lines.next() {
        let amendment = read_part(&path, header, lines.next().unwrap_or_default()).ok();
        let Some(amendment) =
            amendment.filter(|amendment| amendment.generation > intact.generation)
        else {
            intact.cut_at = Some(end as u64);
            break;
        };
        end += header.len() + 2 + amendment.json.len();
        intact.generation = amendment.generation;
        intact.amendments.push(amendment.json.to_vec());
    }
    Ok(intact)
}

fn read_part<'a>(path: &Path, header: &[u8], json: &'a [u8]) -> Result<Part<'a>, StorageError> {
    let damaged = |fault| StorageError::damaged(path, 0_u64, fault);
    let words: Vec<_> = str::from_utf8(header)
        .unwrap_or_default()
        .split_ascii_whitespace()
        .collect();
    let version = match words[..] {
        ["plexq", version, ..] => version.parse().ok(),
        _ => None,
    };
    let version = version.ok_or_else(|| damaged("it does not start with plexq's header"))?;
    let generation = words.get(3).and_then(|word| word.parse().ok()).unwrap_or(0);
    // The checksum covers the version, so it tells a damaged digit from a later release.
    let has_current_checksum = || {
        let as_current = header_for(FORMAT_VERSION, generation, json);
        as_current.split(' ').nth(2) == words.get(2).copied()
    };
    if version > FORMAT_VERSION && !has_current_checksum() {
        return Err(StorageError::NewerFormat {
            path: path.to_owned(),
            found: version,
            supported: FORMAT_VERSION,
        });
    }
    if header != header_for(version, generation, json).trim_end().as_bytes() {
        return Err(damaged("its checksum does not match"));
    }
    Ok(Part {
        version,
        generation,
        json,
    })
}

fn parse<T: Document>(
    disk: &dyn Disk,
    copy: Intact,
    bad_copy: Option<String>,
) -> Result<Found<T>, StorageError> {
    let path = disk.path(&copy.name);
    let mut value: T = parse_json(&path, &copy.json)?;
    for amendment in &copy.amendments {
        value.amend(&parse_json(&path, amendment)?);
    }
    let is_amended = !copy.amendments.is_empty();
    Ok(Found {
        value,
        generation: copy.generation,
        version: copy.version,
        bad_copy,
        is_amended,
        cut_at: copy.cut_at,
    })
}

/// A field that is absent takes its default. One that is unknown is refused, since the next write would drop it.
fn parse_json<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T, StorageError> {
    let mut unknown = None;
    let mut json = serde_json::Deserializer::from_slice(json);
    let value = serde_ignored::deserialize(&mut json, |field| unknown = Some(field.to_string()));
    match unknown {
        Some(field) => Err(StorageError::UnknownField {
            path: path.to_owned(),
            field,
        }),
        None => value.map_err(|_| {
            StorageError::damaged(path, 0_u64, "its contents are not what its name says")
        }),
    }
}

fn header_for(version: u32, generation: u64, json: &[u8]) -> String {
    if version == 1 {
        return format!("plexq 1 {:08x}\n", crc32fast::hash(json));
    }
    let mut crc = crc32fast::Hasher::new();
    crc.update(format!("{version} {generation}\n").as_bytes());
    crc.update(json);
    format!("plexq {version} {:08x} {generation}\n", crc.finalize())
}

fn temporary_name(name: &str) -> String {
    format!("{name}.new")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        log::catalogue::Catalogue,
        model::{definition::StructureDefinition, id::Lrsn, layout::Layout, name::MemberName},
        platform::sim::SimulatedDisk,
    };

    fn read_back(change: impl FnOnce(&mut Value)) -> Result<Layout, StorageError> {
        let layout = Layout::default()
            .with_structure("APP1", StructureDefinition::recoverable(), &["Q"])
            .unwrap();
        let catalogue = Catalogue::new(Default::default(), MemberName::numbered(1), layout, 7);
        let mut stored = serde_json::to_value(catalogue).unwrap();
        change(&mut stored["layout"]);
        let disk = SimulatedDisk::new(1);
        write(&disk, "catalogue", 1, &stored)
            .map_err(StorageError::from)
            .unwrap();
        read::<Catalogue>(&disk, "catalogue").map(|found| found.value.layout)
    }

    #[test]
    fn attributes_that_a_catalogue_lacks_take_their_defaults() {
        let layout = read_back(|layout| {
            layout["queues"]["Q"] = json!({"qsgdisp": "SHARED", "cfstruct": "APP1", "retry": {}});
            layout["structures"]["APP1"] = json!({"cflevel": 5});
            layout["qmgr"] = json!({});
            layout.as_object_mut().unwrap().remove("aliases");
        });
        let layout = layout.unwrap();
        assert_eq!(layout.queues["Q"].maxdepth, 999_999_999);
        assert_eq!(layout.queues["Q"].retry.as_ref().unwrap().attempts, 3);
        assert_eq!(layout.structures["APP1"].offld1th, 70);
        assert_eq!(layout.qmgr.maxumsgs, 10_000);
    }

    /// A catalogue at generation 1, then amendments that raise its floor.
    fn amended_twice() -> (SimulatedDisk, [Lengths; 2]) {
        let catalogue = Catalogue::new(
            Default::default(),
            MemberName::numbered(1),
            Layout::default(),
            7,
        );
        let disk = SimulatedDisk::new(1);
        let mut lengths = write(&disk, "catalogue", 1, &catalogue).ok().unwrap();
        let lengths = [2, 3].map(|generation| {
            let mut amendment = catalogue.amendment_to(&catalogue);
            amendment.floor = Lrsn::first_of(generation);
            lengths = append(&disk, "catalogue", lengths, generation.into(), &amendment)
                .ok()
                .unwrap();
            lengths
        });
        (disk, lengths)
    }

    #[test]
    fn an_amendment_cut_anywhere_in_one_copy_loses_nothing() {
        let (disk, [_, last]) = amended_twice();
        for length in (0..last.all).rev() {
            cut_back(&disk, "catalogue", length).unwrap();
            let found = read::<Catalogue>(&disk, "catalogue").unwrap();
            assert_eq!(
                (found.generation, found.value.floor),
                (3, Lrsn::first_of(3))
            );
            assert_eq!(found.bad_copy.as_deref(), Some("catalogue"));
        }
    }

    #[test]
    fn a_torn_amendment_is_left_out_and_two_are_damage() {
        let (disk, [first, last]) = amended_twice();
        cut_back(&disk, "catalogue", last.all - 1).unwrap();
        cut_back(&disk, "catalogue.copy", first.all).unwrap();
        assert_eq!(
            read::<Catalogue>(&disk, "catalogue").unwrap().value.floor,
            Lrsn::first_of(2)
        );
        cut_back(&disk, "catalogue.copy", first.all - 1).unwrap();
        assert!(matches!(
            read::<Catalogue>(&disk, "catalogue"),
            Err(StorageError::Damaged { .. })
        ));
        let salvaged = read_any::<Catalogue>(&disk, "catalogue").unwrap();
        assert_eq!(salvaged.value.floor, Lrsn::first_of(2));
        assert_eq!(salvaged.cut_at, Some(first.all));
    }

    #[test]
    fn any_bit_flipped_in_one_copys_header_loses_nothing() {
        let (disk, _) = amended_twice();
        let file = disk.open_to_write("catalogue.copy").unwrap();
        let mut header = [0; 19];
        file.read_exact_at(&mut header, 0).unwrap();
        for bit in 0..header.len() * 8 {
            let mut flipped = header;
            flipped[bit / 8] ^= 1 << (bit % 8);
            file.write_all_at(&flipped, 0).unwrap();
            assert_eq!(read::<Catalogue>(&disk, "catalogue").unwrap().generation, 3);
        }
    }

    #[test]
    fn an_attribute_of_a_later_release_is_refused_by_name() {
        let error = read_back(|layout| layout["queues"]["Q"]["colour"] = json!("red")).unwrap_err();
        assert!(
            error.to_string().contains("layout.queues.Q.colour"),
            "{error}"
        );
    }
}
