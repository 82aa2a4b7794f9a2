//! The tables as Rust. A structure is read and written through its bytes, so that none of that is unsafe.

use std::fmt::{Error, Write};

use super::tables::{self, Constant, Field, Kind, Layout, Value};

/// Those that the crate or the library reads or writes.
const USED: &str = "CHARV MD1 MD OD PMO GMO CNO CD CSP CBD CBC CTLO STS CMHO DMHO SMPO IMPO DMPO PD BMHO MHBO RFH2 XQH DLH CFH";

const FORM: &str = r"
/// A value with a fixed place in the bytes of a structure.
pub trait Form: Sized {
    const SIZE: usize;

    /// Takes the fields that `bytes` reaches to. With `swapped`, numbers are in the other byte order.
    fn load(&mut self, bytes: &[u8], swapped: bool);

    /// Writes the fields that `bytes` has room for.
    fn store(&self, bytes: &mut [u8], swapped: bool);

    /// The fields that `bytes` does not reach to have their defaults.
    fn read(bytes: &[u8], swapped: bool) -> Self where Self: Default {
        let mut value = Self::default();
        value.load(bytes, swapped);
        value
    }

    fn append_to(&self, out: &mut Vec<u8>, swapped: bool) {
        let start = out.len();
        out.resize(start + Self::SIZE, 0);
        self.store(&mut out[start..], swapped);
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Form for $type {
            const SIZE: usize = size_of::<Self>();

            #[inline]
            fn load(&mut self, bytes: &[u8], swapped: bool) {
                if let Some(bytes) = bytes.first_chunk() {
                    let number = Self::from_ne_bytes(*bytes);
                    *self = if swapped { number.swap_bytes() } else { number };
                }
            }

            #[inline]
            fn store(&self, bytes: &mut [u8], swapped: bool) {
                if let Some(bytes) = bytes.first_chunk_mut() {
                    *bytes = if swapped { self.swap_bytes() } else { *self }.to_ne_bytes();
                }
            }
        }
    )*};
}

numbers!(u8, i32, i64, usize);

impl<const N: usize> Form for [u8; N] {
    const SIZE: usize = N;

    #[inline]
    fn load(&mut self, bytes: &[u8], _: bool) {
        if let Some(bytes) = bytes.first_chunk() {
            *self = *bytes;
        }
    }

    #[inline]
    fn store(&self, bytes: &mut [u8], _: bool) {
        if let Some(bytes) = bytes.first_chunk_mut() {
            *bytes = *self;
        }
    }
}
";

pub fn constants(constants: &[Constant]) -> Result<String, Error> {
    let mut text = String::new();
    for Constant { name, value, .. } in constants {
        match value {
            Value::Number(number) => writeln!(text, "pub const {name}: i32 = {};", *number as i32),
            Value::Character(byte) => writeln!(text, "pub const {name}: u8 = {byte};"),
            Value::Text(bytes) => {
                writeln!(text, "pub const {name}: [u8; {}] = {bytes:?};", bytes.len())
            }
            Value::Zeros(count) => {
                writeln!(text, "pub const {name}: [u8; {count}] = [0; {count}];")
            }
        }?;
    }
    writeln!(text, "pub const REASON_NAMES: &[(i32, &str)] = &[")?;
    for Constant { name, .. } in constants {
        if name.starts_with("MQRC_") {
            writeln!(text, "    ({name}, {name:?}),")?;
        }
    }
    writeln!(text, "];")?;
    Ok(text)
}

pub fn layouts(layouts: &[Layout]) -> Result<String, Error> {
    let mut text = FORM.to_owned();
    for layout in layouts {
        if USED.split(' ').any(|used| used == layout.name) {
            write_layout(&mut text, layout)?;
        }
    }
    Ok(text)
}

fn write_layout(text: &mut String, layout: &Layout) -> Result<(), Error> {
    let name = type_name(layout.name);
    let mut declared = String::new();
    let mut defaults = String::new();
    let mut loads = String::new();
    let mut stores = String::new();
    for field in &layout.fields {
        let Some((kind, default)) = type_and_default(field) else {
            continue;
        };
        let own = field_name(field.name);
        let offset = field.offset;
        writeln!(declared, "pub {own}: {kind},")?;
        writeln!(defaults, "{own}: {default},")?;
        writeln!(
            loads,
            "self.{own}.load(bytes.get({offset}..).unwrap_or_default(), swapped);"
        )?;
        writeln!(
            stores,
            "self.{own}.store(bytes.get_mut({offset}..).unwrap_or_default(), swapped);"
        )?;
    }
    writeln!(
        text,
        "#[derive(Clone, Debug, PartialEq, Eq)]\npub struct {name} {{\n{declared}}}"
    )?;
    writeln!(
        text,
        "impl Default for {name} {{ fn default() -> Self {{ Self {{\n{defaults}}} }} }}"
    )?;
    writeln!(
        text,
        "impl Form for {name} {{ const SIZE: usize = {};",
        layout.size
    )?;
    writeln!(
        text,
        "fn load(&mut self, bytes: &[u8], swapped: bool) {{\n{loads}}}"
    )?;
    writeln!(
        text,
        "fn store(&self, bytes: &mut [u8], swapped: bool) {{\n{stores}}} }}"
    )
}

/// `None` for a list of numbers, since nothing reads one.
fn type_and_default(field: &Field) -> Option<(String, String)> {
    let defaults = field.defaults();
    let scalar = |kind: &str| (kind.to_owned(), defaults[0].to_string());
    Some(match (&field.kind, field.count) {
        (Kind::Character | Kind::Byte, Some(count)) if field.default.is_empty() => {
            (format!("[u8; {count}]"), format!("[0; {count}]"))
        }
        (Kind::Character | Kind::Byte, Some(count)) => {
            (format!("[u8; {count}]"), format!("{defaults:?}"))
        }
        (_, Some(_)) => return None,
        (Kind::Character | Kind::Byte, None) => scalar("u8"),
        (Kind::Long(_), None) => scalar("i32"),
        (Kind::LongLong(_), None) => scalar("i64"),
        (Kind::Pointer(_), None) => scalar("usize"),
        (Kind::Nested(layout), None) => (type_name(layout.name), "Default::default()".to_owned()),
    })
}

fn type_name(name: &str) -> String {
    name[..1].to_owned() + &name[1..].to_lowercase()
}

/// `ReplyToQMgr` becomes `reply_to_q_mgr`.
fn field_name(name: &str) -> String {
    let letters = name.as_bytes();
    let mut snake = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let starts_word = place > 0
            && letter.is_ascii_uppercase()
            && (!letters[place - 1].is_ascii_uppercase()
                || letters.get(place + 1).is_some_and(u8::is_ascii_lowercase));
        if starts_word {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase().into());
    }
    if snake == "type" {
        "kind".to_owned()
    } else {
        snake
    }
}

pub fn code_pages() -> Result<String, Error> {
    let mut text = "&[\n".to_owned();
    for line in tables::lines(include_str!("../tables/ebcdic.txt")) {
        let words: Vec<_> = line.split(' ').collect();
        let byte = |place: usize| u8::from_str_radix(&words[2][2 * place..][..2], 16).expect(line);
        let latin_1: Vec<_> = (0..256).map(byte).collect();
        writeln!(
            text,
            "CodePage {{ ccsid: {}, euro_ccsid: {}, latin_1: {latin_1:?} }},",
            words[0], words[1]
        )?;
    }
    Ok(text + "]")
}
