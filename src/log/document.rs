//! Small files that are replaced whole: a header line, then JSON. Each is kept twice, so that losing one loses nothing.

use std::io;

use serde::{Serialize, de::DeserializeOwned};

use super::error::{At, StorageError};
use crate::{model::units::MIB, platform::disk::Disk};

/// The version of everything in a directory.
pub(super) const FORMAT_VERSION: u32 = 2;
/// Several times a catalogue with every limit reached.
const MAX_BYTES: u64 = 256 * MIB;

/// The later of a document's intact copies.
pub(super) struct Found<T> {
    pub value: T,
    /// Counts the document's writes. It is 0 in format 1.
    pub generation: u64,
    pub version: u32,
    /// The other copy, if that is damaged, missing or older.
    pub bad_copy: Option<String>,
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
    generation: u64,
    json: Vec<u8>,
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

pub(super) fn read<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<Found<T>, StorageError> {
    let [first_name, second_name] = copies(name);
    let (chosen, bad_copy) = match (read_copy(disk, &first_name), read_copy(disk, &second_name)) {
        (Err(error @ StorageError::NewerFormat { .. }), _) | (_, Err(error @ StorageError::NewerFormat { .. })) => {
            return Err(error);
        }
        (Ok(first), Ok(second)) if first.generation > second.generation => (first, Some(second_name)),
        (Ok(first), Ok(second)) if first.generation < second.generation => (second, Some(first_name)),
        (Ok(first), Ok(second)) if first.json == second.json => (first, None),
        (Ok(_), Ok(_)) => return Err(StorageError::damaged(&disk.path(name), 0_u64, "its two copies disagree")),
        (Ok(first), Err(StorageError::Missing { .. })) if first.version == 1 => (first, None),
        (Ok(first), Err(_)) => (first, Some(second_name)),
        (Err(_), Ok(second)) => (second, Some(first_name)),
        (Err(StorageError::Missing { .. }), Err(error @ StorageError::Damaged { .. })) | (Err(error), Err(_)) => {
            return Err(error);
        }
    };
    parse(disk, chosen, bad_copy)
}

/// For a salvage: the latest copy that can be used, whatever is wrong with the other.
pub(super) fn read_any<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<Found<T>, StorageError> {
    read(disk, name).or_else(|error| {
        let intact = copies(name).into_iter().find_map(|copy| read_copy(disk, &copy).ok());
        parse(disk, intact.ok_or(error)?, None)
    })
}

/// Both copies are durable under temporary names before either is renamed.
pub(super) fn write(disk: &dyn Disk, name: &str, generation: u64, value: &impl Serialize) -> Result<(), WriteFailure> {
    let json = serde_json::to_vec(value).map_err(io::Error::from).at(&disk.path(name));
    let json = json.map_err(WriteFailure::Unchanged)?;
    let bytes = [header_for(FORMAT_VERSION, generation, &json).as_bytes(), &json].concat();
    for copy in copies(name) {
        let temporary = temporary_name(&copy);
        stage(disk, &temporary, &bytes).at(&disk.path(&temporary)).map_err(WriteFailure::Unchanged)?;
    }
    for copy in copies(name) {
        disk.rename(&temporary_name(&copy), &copy).at(&disk.path(&copy)).map_err(WriteFailure::Unknown)?;
    }
    disk.sync_directory().at(&disk.path(name)).map_err(WriteFailure::Unknown)
}

fn stage(disk: &dyn Disk, name: &str, bytes: &[u8]) -> io::Result<()> {
    let file = disk.create(name)?;
    file.write_all_at(bytes, 0)?;
    file.sync()
}

fn read_copy(disk: &dyn Disk, name: &str) -> Result<Intact, StorageError> {
    let path = disk.path(name);
    let damaged = |fault| StorageError::damaged(&path, 0_u64, fault);
    let file = disk.open_to_read(name).at(&path)?;
    let length = file.length().at(&path)?;
    if length > MAX_BYTES {
        return Err(damaged("it is far too long"));
    }
    let mut header = vec![0; length as usize];
    file.read_exact_at(&mut header, 0).at(&path)?;
    let json = header.split_off(memchr::memchr(b'\n', &header).map_or(0, |end| end + 1));

    let words: Vec<_> = str::from_utf8(&header).unwrap_or_default().split_ascii_whitespace().collect();
    let version = match words[..] {
        ["plexq", version, ..] => version.parse().ok(),
        _ => None,
    };
    let version = version.ok_or_else(|| damaged("it does not start with plexq's header"))?;
    if version > FORMAT_VERSION {
        return Err(StorageError::NewerFormat { path, found: version, supported: FORMAT_VERSION });
    }
    let generation = words.get(3).and_then(|word| word.parse().ok()).unwrap_or(0);
    if header != header_for(version, generation, &json).as_bytes() {
        return Err(damaged("its checksum does not match"));
    }
    Ok(Intact { name: name.to_owned(), version, generation, json })
}

/// A field that is absent takes its default. One that is unknown is refused, since the next write would drop it.
fn parse<T: DeserializeOwned>(
    disk: &dyn Disk,
    copy: Intact,
    bad_copy: Option<String>,
) -> Result<Found<T>, StorageError> {
    let path = disk.path(&copy.name);
    let mut unknown = None;
    let mut json = serde_json::Deserializer::from_slice(&copy.json);
    let value = serde_ignored::deserialize(&mut json, |field| unknown = Some(field.to_string()));
    match (value, unknown) {
        (_, Some(field)) => Err(StorageError::UnknownField { path, field }),
        (Err(_), None) => Err(StorageError::damaged(&path, 0_u64, "its contents are not what its name says")),
        (Ok(value), None) => Ok(Found { value, generation: copy.generation, version: copy.version, bad_copy }),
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
        model::{definition::StructureDefinition, layout::Layout, name::MemberName},
        platform::sim::SimulatedDisk,
    };

    fn read_back(change: impl FnOnce(&mut Value)) -> Result<Layout, StorageError> {
        let layout = Layout::default().with_structure("APP1", StructureDefinition::recoverable(), &["Q"]).unwrap();
        let catalogue = Catalogue::new(Default::default(), MemberName::numbered(1), layout, 7);
        let mut stored = serde_json::to_value(catalogue).unwrap();
        change(&mut stored["layout"]);
        let disk = SimulatedDisk::new(1);
        write(&disk, "catalogue", 1, &stored).map_err(StorageError::from).unwrap();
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

    #[test]
    fn an_attribute_of_a_later_release_is_refused_by_name() {
        let error = read_back(|layout| layout["queues"]["Q"]["colour"] = json!("red")).unwrap_err();
        assert!(error.to_string().contains("layout.queues.Q.colour"), "{error}");
    }
}
