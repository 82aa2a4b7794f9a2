//! The tables as C headers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{Error, Write},
};

use super::tables::{Constant, Field, Kind, Layout, Value};

const SCALARS: [(&str, &str); 21] = [
    ("BYTE", "unsigned char"),
    ("CHAR", "char"),
    ("LONG", "int"),
    ("ULONG", "unsigned int"),
    ("INT8", "signed char"),
    ("UINT8", "unsigned char"),
    ("INT16", "short"),
    ("UINT16", "unsigned short"),
    ("INT32", "int"),
    ("UINT32", "unsigned int"),
    ("INT64", "long"),
    ("UINT64", "unsigned long"),
    ("FLOAT32", "float"),
    ("FLOAT64", "double"),
    ("BOOL", "MQLONG"),
    ("PID", "MQLONG"),
    ("TID", "MQLONG"),
    ("HCONN", "MQLONG"),
    ("HOBJ", "MQLONG"),
    ("HMSG", "MQINT64"),
    ("PTR", "void *"),
];
const CHARACTER_ARRAYS: [usize; 11] = [4, 8, 12, 16, 20, 28, 32, 48, 64, 128, 256];
const BYTE_ARRAYS: [usize; 8] = [4, 8, 16, 24, 32, 40, 48, 128];

/// Each ends with its completion code and its reason. cgo holds arguments to these very type names.
const CALLS: [(&str, &str); 26] = [
    ("MQBACK", "MQHCONN"),
    ("MQBEGIN", "MQHCONN, PMQVOID"),
    (
        "MQBUFMH",
        "MQHCONN, MQHMSG, PMQVOID, PMQVOID, MQLONG, PMQVOID, PMQLONG",
    ),
    ("MQCB", "MQHCONN, MQLONG, PMQVOID, MQHOBJ, PMQVOID, PMQVOID"),
    ("MQCLOSE", "MQHCONN, PMQHOBJ, MQLONG"),
    ("MQCMIT", "MQHCONN"),
    ("MQCONN", "PMQCHAR, PMQHCONN"),
    ("MQCONNX", "PMQCHAR, PMQCNO, PMQHCONN"),
    ("MQCRTMH", "MQHCONN, PMQVOID, PMQHMSG"),
    ("MQCTL", "MQHCONN, MQLONG, PMQVOID"),
    ("MQDISC", "PMQHCONN"),
    ("MQDLTMH", "MQHCONN, PMQHMSG, PMQVOID"),
    ("MQDLTMP", "MQHCONN, MQHMSG, PMQVOID, PMQVOID"),
    (
        "MQGET",
        "MQHCONN, MQHOBJ, PMQVOID, PMQVOID, MQLONG, PMQVOID, PMQLONG",
    ),
    (
        "MQINQ",
        "MQHCONN, MQHOBJ, MQLONG, PMQLONG, MQLONG, PMQLONG, MQLONG, PMQCHAR",
    ),
    (
        "MQINQMP",
        "MQHCONN, MQHMSG, PMQVOID, PMQVOID, PMQVOID, PMQLONG, MQLONG, PMQVOID, PMQLONG",
    ),
    (
        "MQMHBUF",
        "MQHCONN, MQHMSG, PMQVOID, PMQVOID, PMQVOID, MQLONG, PMQVOID, PMQLONG",
    ),
    ("MQOPEN", "MQHCONN, PMQVOID, MQLONG, PMQHOBJ"),
    (
        "MQPUT",
        "MQHCONN, MQHOBJ, PMQVOID, PMQVOID, MQLONG, PMQVOID",
    ),
    (
        "MQPUT1",
        "MQHCONN, PMQVOID, PMQVOID, PMQVOID, MQLONG, PMQVOID",
    ),
    (
        "MQSET",
        "MQHCONN, MQHOBJ, MQLONG, PMQLONG, MQLONG, PMQLONG, MQLONG, PMQCHAR",
    ),
    (
        "MQSETMP",
        "MQHCONN, MQHMSG, PMQVOID, PMQVOID, PMQVOID, MQLONG, MQLONG, PMQVOID",
    ),
    ("MQSTAT", "MQHCONN, MQLONG, PMQVOID"),
    ("MQSUB", "MQHCONN, PMQVOID, PMQHOBJ, PMQHOBJ"),
    ("MQSUBRQ", "MQHCONN, MQHOBJ, MQLONG, PMQVOID"),
    (
        "MQXCNVC",
        "MQHCONN, MQLONG, MQLONG, MQLONG, PMQCHAR, MQLONG, MQLONG, PMQCHAR, PMQLONG",
    ),
];
const BAG_CALLS: [(&str, &str); 15] = [
    ("mqAddByteString", "MQHBAG, MQLONG, MQLONG, PMQBYTE"),
    ("mqAddInquiry", "MQHBAG, MQLONG"),
    ("mqAddInteger", "MQHBAG, MQLONG, MQLONG"),
    ("mqAddIntegerFilter", "MQHBAG, MQLONG, MQLONG, MQLONG"),
    ("mqAddString", "MQHBAG, MQLONG, MQLONG, PMQCHAR"),
    (
        "mqAddStringFilter",
        "MQHBAG, MQLONG, MQLONG, PMQCHAR, MQLONG",
    ),
    ("mqCountItems", "MQHBAG, MQLONG, PMQLONG"),
    ("mqCreateBag", "MQLONG, PMQHBAG"),
    ("mqDeleteBag", "PMQHBAG"),
    (
        "mqExecute",
        "MQHCONN, MQLONG, MQHBAG, MQHBAG, MQHBAG, MQHOBJ, MQHOBJ",
    ),
    ("mqInquireBag", "MQHBAG, MQLONG, MQLONG, PMQHBAG"),
    (
        "mqInquireByteString",
        "MQHBAG, MQLONG, MQLONG, MQLONG, PMQBYTE, PMQLONG",
    ),
    ("mqInquireInteger", "MQHBAG, MQLONG, MQLONG, PMQLONG"),
    (
        "mqInquireItemInfo",
        "MQHBAG, MQLONG, MQLONG, PMQLONG, PMQLONG",
    ),
    (
        "mqInquireString",
        "MQHBAG, MQLONG, MQLONG, MQLONG, PMQCHAR, PMQLONG, PMQLONG",
    ),
];
const CALLBACK: &str = "typedef void MQCB_FUNCTION(MQHCONN, PMQVOID, PMQVOID, PMQVOID, PMQCBC);
typedef MQCB_FUNCTION *PMQCB_FUNCTION;\n";

/// Each with its file's name.
pub fn headers(constants: &[Constant], layouts: &[Layout]) -> Result<Vec<(String, String)>, Error> {
    let mut headers = Vec::new();
    for header in ["cmqc", "cmqxc", "cmqcfc", "cmqbc"] {
        let mut text = String::new();
        if header == "cmqc" {
            write_types(&mut text)?;
        }
        for constant in constants
            .iter()
            .filter(|constant| constant.header == header)
        {
            write_constant(&mut text, constant)?;
        }
        for layout in layouts.iter().filter(|layout| layout.header == header) {
            write_layout(&mut text, layout)?;
        }
        if header == "cmqc" {
            text += CALLBACK;
            write_calls(&mut text, &CALLS)?;
        } else if header == "cmqbc" {
            text += "typedef MQLONG MQHBAG, *PMQHBAG;\n";
            write_calls(&mut text, &BAG_CALLS)?;
        }
        headers.push(guarded(header, &text));
    }
    headers.push(guarded("cmqstrc", &name_functions(constants)?));
    Ok(headers)
}

fn guarded(header: &str, body: &str) -> (String, String) {
    let guard = format!("{}_INCLUDED", header[1..].to_uppercase());
    let base = if header == "cmqc" {
        ""
    } else {
        "#include \"cmqc.h\"\n"
    };
    let text = format!(
        "/* Generated by plexq, which is not affiliated with IBM. For 64-bit platforms. */
#ifndef {guard}\n#define {guard}\n{base}#ifdef __cplusplus\nextern \"C\" {{\n#endif
{body}#ifdef __cplusplus\n}}\n#endif\n#endif\n"
    );
    (format!("{header}.h"), text)
}

fn write_types(text: &mut String) -> Result<(), Error> {
    *text += "#define MQ_64_BIT\n#define MQENTRY\n#define MQPOINTER *\ntypedef void *PMQVOID, **PPMQVOID;\ntypedef void *PMQFUNC;\n";
    for (name, kind) in SCALARS {
        writeln!(
            text,
            "typedef {kind} MQ{name};\ntypedef MQ{name} *PMQ{name};\ntypedef PMQ{name} *PPMQ{name};"
        )?;
    }
    let characters = CHARACTER_ARRAYS
        .iter()
        .chain(&[264])
        .map(|count| ("CHAR", count));
    for (kind, count) in characters.chain(BYTE_ARRAYS.iter().map(|count| ("BYTE", count))) {
        writeln!(
            text,
            "typedef MQ{kind} MQ{kind}{count}[{count}];\ntypedef MQ{kind}{count} *PMQ{kind}{count};"
        )?;
    }
    Ok(())
}

fn character(byte: u8) -> String {
    match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => format!("'{}'", char::from(byte)),
        _ => format!("'\\x{byte:02x}'"),
    }
}

fn write_constant(text: &mut String, Constant { name, value, .. }: &Constant) -> Result<(), Error> {
    let bytes = match value {
        Value::Number(number @ ..0) => return writeln!(text, "#define {name} ({number})"),
        Value::Number(number @ 0x8000_0000..) => {
            return writeln!(text, "#define {name} {number:#X}");
        }
        Value::Number(number) => return writeln!(text, "#define {name} {number}"),
        Value::Character(byte) => return writeln!(text, "#define {name} {}", character(*byte)),
        Value::Text(bytes) => bytes.clone(),
        Value::Zeros(count) => vec![0; *count],
    };
    let quoted = String::from_utf8_lossy(&bytes).replace('\0', "\\0");
    let listed: Vec<_> = bytes.into_iter().map(character).collect();
    writeln!(
        text,
        "#define {name} \"{quoted}\"\n#define {name}_ARRAY {}",
        listed.join(",")
    )
}

fn write_layout(text: &mut String, layout: &Layout) -> Result<(), Error> {
    let name = layout.name;
    if layout.like.is_none() {
        writeln!(
            text,
            "typedef struct tagMQ{name} MQ{name};\nstruct tagMQ{name} {{"
        )?;
        for field in &layout.fields {
            let kind = match &field.kind {
                Kind::Character => "MQCHAR".to_owned(),
                Kind::Byte => "MQBYTE".to_owned(),
                Kind::Pointer("") => "MQPTR".to_owned(),
                Kind::Pointer(target) => format!("PMQ{target}"),
                Kind::Long(kind) | Kind::LongLong(kind) => format!("MQ{kind}"),
                Kind::Nested(layout) => format!("MQ{}", layout.name),
            };
            let count = field
                .count
                .map(|count| format!("[{count}]"))
                .unwrap_or_default();
            writeln!(text, "  {kind} {}{count};", field.name)?;
        }
        writeln!(
            text,
            "}};\ntypedef MQ{name} *PMQ{name};\ntypedef PMQ{name} *PPMQ{name};"
        )?;
    }
    let defaults: Vec<_> = layout.fields.iter().map(initialiser).collect();
    writeln!(text, "#define MQ{name}_DEFAULT {}", defaults.join(", "))
}

fn initialiser(field: &Field) -> String {
    let item = |value: &i64| match field.kind {
        Kind::Character => character(*value as u8),
        _ => value.to_string(),
    };
    let mut items: Vec<_> = field.default.iter().map(item).collect();
    if items.is_empty() {
        items.push("0".to_owned());
    }
    match (&field.kind, field.count) {
        (Kind::Nested(layout), _) => format!("{{MQ{}_DEFAULT}}", layout.name),
        (_, Some(_)) => format!("{{{}}}", items.join(",")),
        (_, None) => items.concat(),
    }
}

fn write_calls(text: &mut String, calls: &[(&str, &str)]) -> Result<(), Error> {
    for (name, arguments) in calls {
        writeln!(text, "void {name}({arguments}, PMQLONG, PMQLONG);")?;
    }
    Ok(())
}

/// `MQRC_STR` and its family, which give the name of a number.
fn name_functions(constants: &[Constant]) -> Result<String, Error> {
    let mut families: BTreeMap<&str, Vec<(&str, i32)>> = BTreeMap::new();
    for constant in constants {
        if let (&Value::Number(number), Some((family, _))) =
            (&constant.value, constant.name.split_once('_'))
        {
            families
                .entry(family)
                .or_default()
                .push((constant.name, number as i32));
        }
    }
    families.remove("MQ");
    let mut text = String::new();
    for (family, mut members) in families {
        // The number at the end of a range mostly has a better name too.
        members.sort_by_key(|(name, _)| {
            ["_FIRST", "_LAST", "_LAST_USED"]
                .iter()
                .any(|end| name.ends_with(end))
        });
        writeln!(
            text,
            "static __inline__ char *{family}_STR(MQLONG value) {{\n  switch (value) {{"
        )?;
        let mut seen = BTreeSet::new();
        for (name, number) in members
            .into_iter()
            .filter(|&(_, number)| seen.insert(number))
        {
            writeln!(text, "  case {number}: return (char *)\"{name}\";")?;
        }
        text += "  default: return (char *)\"\";\n  }\n}\n";
    }
    Ok(text)
}
