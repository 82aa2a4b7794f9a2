//! The RFH2 header, which carries properties as folders of XML ahead of a message's data.

use super::{
    charset::{Charset, UTF_8, is_swapped},
    constants::{
        MQCCSI_INHERIT, MQCCSI_Q_MGR, MQENC_NATIVE, MQFMT_RF_HEADER_2, MQRFH_STRUC_ID,
        MQRFH_VERSION_2, MQTYPE_INT64, MQTYPE_NULL, MQTYPE_STRING,
    },
    layouts::{Form, Md, Rfh2},
    property::{TYPES, TypedProperty},
};

/// The folders that hold properties without saying so.
const PROPERTY_FOLDERS: [&str; 6] = ["usr", "jms", "mcd", "mqext", "mqps", "mq"];
/// The properties that JMS knows by other names.
const SYNONYMS: [(&str, &str); 8] = [
    ("JMSCorrelationID", "jms.Cid"),
    ("JMSDeliveryMode", "jms.Dlv"),
    ("JMSDestination", "jms.Dst"),
    ("JMSExpiration", "jms.Exp"),
    ("JMSPriority", "jms.Pri"),
    ("JMSReplyTo", "jms.Rto"),
    ("JMSTimestamp", "jms.Tms"),
    ("JMSType", "mcd.Type"),
];
const ENTITIES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("\"", "&quot;"),
    ("'", "&apos;"),
];
/// Far deeper than any real folder.
const MAX_DEPTH: usize = 16;

/// How the bytes that come next are to be read, as a descriptor or a header says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Content {
    pub format: [u8; 8],
    pub ccsid: i32,
    pub encoding: i32,
}

/// A header that cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

/// One header, and what follows it.
pub struct Header<'a> {
    pub fixed: Rfh2,
    /// Each as it lies, with its padding.
    pub folders: Vec<&'a [u8]>,
    pub next: Content,
    pub rest: &'a [u8],
}

/// A message with its properties taken out of its headers.
pub struct Parted<'a> {
    pub properties: Vec<TypedProperty>,
    /// Those that hold something else, in UTF-8.
    pub other_folders: Vec<String>,
    pub content: Content,
    pub data: &'a [u8],
}

impl Content {
    pub fn of(descriptor: &Md) -> Self {
        Self {
            format: descriptor.format,
            ccsid: descriptor.coded_char_set_id,
            encoding: descriptor.encoding,
        }
    }

    pub fn describe_in(self, descriptor: &mut Md) {
        descriptor.format = self.format;
        descriptor.coded_char_set_id = self.ccsid;
        descriptor.encoding = self.encoding;
    }

    /// A set that is unknown here is most likely a relative of ASCII, which is all that a header's own fields need.
    pub fn charset(self) -> Charset {
        Charset::of(self.ccsid, self.encoding).unwrap_or(Charset::Direct(0xff))
    }

    /// What a header that is itself like this says of the bytes after it.
    pub fn next(self, mut format: [u8; 8], ccsid: i32, encoding: i32) -> Self {
        self.charset().recode_field(&mut format, Charset::Utf8);
        let is_inherited = matches!(ccsid, MQCCSI_INHERIT | MQCCSI_Q_MGR);
        Self {
            format,
            ccsid: if is_inherited { self.ccsid } else { ccsid },
            encoding,
        }
    }
}

impl<'a> Header<'a> {
    pub fn read(bytes: &'a [u8], content: Content) -> Result<Self, Malformed> {
        let swapped = is_swapped(content.encoding).ok_or(Malformed)?;
        let mut fixed = Rfh2::read(bytes.get(..Rfh2::SIZE).ok_or(Malformed)?, swapped);
        content
            .charset()
            .recode_field(&mut fixed.struc_id, Charset::Utf8);
        if fixed.struc_id != MQRFH_STRUC_ID || fixed.version != MQRFH_VERSION_2 {
            return Err(Malformed);
        }
        let length = usize::try_from(fixed.struc_length).map_err(|_| Malformed)?;
        let mut area = bytes.get(Rfh2::SIZE..length).ok_or(Malformed)?;
        let mut folders = Vec::new();
        while !area.is_empty() {
            let (count, after) = area.split_at_checked(4).ok_or(Malformed)?;
            let count = usize::try_from(i32::read(count, swapped)).map_err(|_| Malformed)?;
            let (folder, after) = after.split_at_checked(count).ok_or(Malformed)?;
            folders.push(folder);
            area = after;
        }
        Ok(Self {
            next: content.next(fixed.format, fixed.coded_char_set_id, fixed.encoding),
            fixed,
            folders,
            rest: &bytes[length..],
        })
    }

    /// Writes it to be read as `own` says, with `self.next` after it.
    pub fn write(&self, own: Content, out: &mut Vec<u8>) {
        let swapped = is_swapped(own.encoding).unwrap_or(false);
        let folder_bytes: usize = self.folders.iter().map(|folder| 4 + folder.len()).sum();
        let mut fixed = Rfh2 {
            struc_length: (Rfh2::SIZE + folder_bytes) as i32,
            encoding: self.next.encoding,
            coded_char_set_id: self.next.ccsid,
            format: self.next.format,
            ..self.fixed.clone()
        };
        Charset::Utf8.recode_field(&mut fixed.struc_id, own.charset());
        Charset::Utf8.recode_field(&mut fixed.format, own.charset());
        fixed.append_to(out, swapped);
        for folder in &self.folders {
            (folder.len() as i32).append_to(out, swapped);
            out.extend_from_slice(folder);
        }
    }
}

/// Reads every RFH2 header at the start of a message.
pub fn part(mut data: &[u8], mut content: Content) -> Result<Parted<'_>, Malformed> {
    let mut properties = Vec::new();
    let mut other_folders = Vec::new();
    while content.format == MQFMT_RF_HEADER_2 {
        let header = Header::read(data, content)?;
        let charset =
            Charset::of(header.fixed.name_value_ccsid, content.encoding).ok_or(Malformed)?;
        for folder in header.folders {
            let text = charset.decode(folder).ok_or(Malformed)?;
            let text = text.trim_end_matches([' ', '\0']);
            if holds_properties(text) {
                read_element(&mut &*text, "", 0, &mut properties)?;
            } else if !text.is_empty() {
                other_folders.push(text.to_owned());
            }
        }
        content = header.next;
        data = header.rest;
    }
    Ok(Parted {
        properties,
        other_folders,
        content,
        data,
    })
}

/// The message again, with one header if it needs any.
pub fn join(parted: &Parted) -> (Vec<u8>, Content) {
    let mut folders = folders_of(&parted.properties);
    folders.extend_from_slice(&parted.other_folders);
    if folders.is_empty() {
        return (parted.data.to_vec(), parted.content);
    }
    for folder in &mut folders {
        *folder += &" ".repeat(folder.len().next_multiple_of(4) - folder.len());
    }
    let header = Header {
        fixed: Rfh2::default(),
        folders: folders.iter().map(String::as_bytes).collect(),
        next: parted.content,
        rest: parted.data,
    };
    let own = Content {
        format: MQFMT_RF_HEADER_2,
        ccsid: UTF_8,
        encoding: MQENC_NATIVE,
    };
    let mut message = Vec::new();
    header.write(own, &mut message);
    message.extend_from_slice(header.rest);
    (message, own)
}

/// The one name that a property is kept under.
pub fn kept_name(name: &str) -> &str {
    match SYNONYMS.iter().find(|(_, path)| *path == name) {
        Some((synonym, _)) => synonym,
        None => name
            .strip_prefix("usr.")
            .filter(|rest| !rest.contains('.'))
            .unwrap_or(name),
    }
}

/// Its folder, and its name within that.
pub fn place_of(name: &str) -> (&str, &str) {
    let path = SYNONYMS
        .iter()
        .find(|(synonym, _)| *synonym == name)
        .map_or(name, |(_, path)| path);
    path.split_once('.').unwrap_or(("usr", path))
}

fn folders_of(properties: &[TypedProperty]) -> Vec<String> {
    let mut folders: Vec<(&str, String)> = Vec::new();
    for property in properties {
        let (folder, name) = place_of(&property.name);
        let element = element_of(&xml_name(name), property);
        match folders.iter_mut().find(|(known, _)| *known == folder) {
            Some((_, elements)) => *elements += &element,
            None => folders.push((folder, element)),
        }
    }
    let written = |(folder, elements): (&str, String)| {
        let content = if PROPERTY_FOLDERS.contains(&folder) {
            ""
        } else {
            " content='properties'"
        };
        let folder = xml_name(folder);
        format!("<{folder}{content}>{elements}</{folder}>")
    };
    folders.into_iter().map(written).collect()
}

fn element_of(name: &str, property: &TypedProperty) -> String {
    let attribute = match TYPES.iter().find(|(kind, ..)| *kind == property.kind) {
        Some((MQTYPE_NULL, ..)) => " xsi:nil='true'".to_owned(),
        Some((MQTYPE_STRING, ..)) | None => String::new(),
        Some((_, kind, _)) => format!(" dt='{kind}'"),
    };
    let mut text = property.text().unwrap_or_default();
    for (character, entity) in &ENTITIES[..3] {
        text = text.replace(character, entity);
    }
    format!("<{name}{attribute}>{text}</{name}>")
}

/// Other protocols allow names that XML does not. Such characters are written as XML Schema's tools write them.
fn xml_name(name: &str) -> String {
    let mut written = String::new();
    for character in name.chars() {
        let may_follow = character.is_numeric() || "-.".contains(character);
        if character.is_alphabetic() || character == '_' || may_follow && !written.is_empty() {
            written.push(character);
        } else {
            written += &format!("_x{:04X}_", u32::from(character));
        }
    }
    if written.is_empty() {
        "_".to_owned()
    } else {
        written
    }
}

fn holds_properties(folder: &str) -> bool {
    let Ok((name, attributes, _)) = read_tag(&mut &*folder) else {
        return false;
    };
    PROPERTY_FOLDERS.contains(&name) || attribute(attributes, "content") == Some("properties")
}

/// An opening tag's name and attributes, and whether it closes itself.
fn read_tag<'a>(text: &mut &'a str) -> Result<(&'a str, &'a str, bool), Malformed> {
    let (tag, rest) = text
        .trim_start()
        .strip_prefix('<')
        .and_then(|rest| rest.split_once('>'))
        .ok_or(Malformed)?;
    *text = rest;
    let inner = tag.trim_end_matches('/');
    let (name, attributes) = inner.split_once(char::is_whitespace).unwrap_or((inner, ""));
    Ok((name, attributes, inner.len() < tag.len()))
}

fn attribute<'a>(attributes: &'a str, name: &str) -> Option<&'a str> {
    let mut parts = attributes.split(['\'', '"']);
    loop {
        let key = parts.next()?.trim_matches([' ', '=']);
        let value = parts.next()?;
        if key == name {
            return Some(value);
        }
    }
}

/// A group of elements, or one property. `stem` is the path to it, with a dot at its end.
fn read_element(
    text: &mut &str,
    stem: &str,
    depth: usize,
    found: &mut Vec<TypedProperty>,
) -> Result<(), Malformed> {
    let (name, attributes, is_empty) = read_tag(text)?;
    let path = format!("{stem}{name}");
    let mut value = "";
    let mut is_group = depth == 0;
    if !is_empty {
        loop {
            let end = text.find('<').ok_or(Malformed)?;
            (value, *text) = text.split_at(end);
            if text.starts_with("</") {
                break;
            }
            if depth == MAX_DEPTH {
                return Err(Malformed);
            }
            is_group = true;
            read_element(text, &format!("{path}."), depth + 1, found)?;
        }
        let (closing, rest) = text["</".len()..].split_once('>').ok_or(Malformed)?;
        if closing.trim_end() != name {
            return Err(Malformed);
        }
        *text = rest;
    }
    if !is_group {
        found.push(property_of(kept_name(&path), attributes, value)?);
    }
    Ok(())
}

fn property_of(name: &str, attributes: &str, value: &str) -> Result<TypedProperty, Malformed> {
    let kind = match attribute(attributes, "dt") {
        _ if attribute(attributes, "xsi:nil") == Some("true") => MQTYPE_NULL,
        None => MQTYPE_STRING,
        Some("int") => MQTYPE_INT64,
        Some(stated) => {
            TYPES
                .iter()
                .find(|(_, name, _)| *name == stated)
                .ok_or(Malformed)?
                .0
        }
    };
    let mut text = value.to_owned();
    for (character, entity) in ENTITIES.iter().rev() {
        text = text.replace(entity, character);
    }
    TypedProperty::parse(name, kind, &text).ok_or(Malformed)
}
