//! Reading the tables. They are the project's own, so a fault in one stops the build.

#[derive(Clone)]
pub struct Constant {
    pub header: &'static str,
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Number(i64),
    Character(u8),
    Text(Vec<u8>),
    Zeros(usize),
}

#[derive(Clone)]
pub struct Layout {
    /// Without the leading MQ.
    pub name: &'static str,
    pub header: &'static str,
    /// The layout that this only gives other defaults for.
    pub like: Option<&'static str>,
    pub fields: Vec<Field>,
    pub size: usize,
    alignment: usize,
}

#[derive(Clone)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// Set for an array.
    pub count: Option<usize>,
    pub offset: usize,
    /// A number for each item. Those left out are zero.
    pub default: Vec<i64>,
}

#[derive(Clone)]
pub enum Kind {
    Character,
    Byte,
    /// Each of these has the name of its type, without the leading MQ.
    Long(&'static str),
    LongLong(&'static str),
    Pointer(&'static str),
    Nested(Box<Layout>),
}

impl Kind {
    pub fn size(&self) -> usize {
        match self {
            Self::Character | Self::Byte => 1,
            Self::Long(_) => 4,
            Self::LongLong(_) | Self::Pointer(_) => 8,
            Self::Nested(layout) => layout.size,
        }
    }

    fn alignment(&self) -> usize {
        match self {
            Self::Nested(layout) => layout.alignment,
            other => other.size(),
        }
    }
}

impl Field {
    pub fn size(&self) -> usize {
        self.kind.size() * self.count.unwrap_or(1)
    }

    /// One for each item.
    pub fn defaults(&self) -> Vec<i64> {
        let mut defaults = self.default.clone();
        defaults.resize(self.count.unwrap_or(1), 0);
        defaults
    }
}

pub fn lines(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub fn constants() -> Vec<Constant> {
    let mut constants = Vec::new();
    let mut header = "";
    for line in lines(include_str!("../tables/constants.txt")) {
        let Some((name, value)) = line.split_once(' ') else {
            header = line.trim_matches(['[', ']']);
            continue;
        };
        let value = match value.as_bytes() {
            [b'"', text @ .., b'"'] => Value::Text(text.to_vec()),
            [b'\'', character, b'\''] => Value::Character(*character),
            [b'x', ..] => Value::Character(u8::from_str_radix(&value[1..], 16).expect(line)),
            [b'z', ..] => Value::Zeros(value["zeros(".len()..value.len() - 1].parse().expect(line)),
            _ => Value::Number(value.parse().expect(line)),
        };
        constants.push(Constant {
            header,
            name,
            value,
        });
    }
    constants
}

pub fn layouts(constants: &[Constant]) -> Vec<Layout> {
    let mut layouts: Vec<Layout> = Vec::new();
    for line in lines(include_str!("../tables/layouts.txt")) {
        let words: Vec<_> = line.trim_start().splitn(3, ' ').collect();
        if line.starts_with(' ') {
            let field = field(&words, &layouts);
            add(layouts.last_mut().expect(line), field);
        } else if let [name, "like", other] = words[..] {
            layouts.push(Layout {
                name,
                like: Some(other),
                ..named(&layouts, other)
            });
        } else {
            layouts.push(Layout {
                name: words[0],
                header: words[1],
                like: None,
                fields: Vec::new(),
                size: 0,
                alignment: 1,
            });
        }
    }
    for layout in &layouts {
        let length = format!("MQ{}_CURRENT_LENGTH", layout.name);
        let stated = constants.iter().find(|constant| constant.name == length);
        if let Some(&Value::Number(stated)) = stated.map(|constant| &constant.value) {
            assert_eq!(layout.size as i64, stated, "{length}");
        }
    }
    layouts
}

fn named(layouts: &[Layout], name: &str) -> Layout {
    layouts
        .iter()
        .find(|layout| layout.name == name)
        .expect(name)
        .clone()
}

fn field(words: &[&'static str], layouts: &[Layout]) -> Field {
    let (kind, count) = match words[1].split_once('[') {
        Some((kind, count)) => (
            kind,
            Some(count.trim_end_matches(']').parse().expect(count)),
        ),
        None => (words[1], None),
    };
    let kind = match kind {
        "CHAR" => Kind::Character,
        "BYTE" => Kind::Byte,
        "LONG" | "HOBJ" => Kind::Long(kind),
        "INT64" | "HMSG" => Kind::LongLong(kind),
        "PTR" => Kind::Pointer(""),
        _ if kind.starts_with('*') => Kind::Pointer(&kind[1..]),
        _ => Kind::Nested(Box::new(named(layouts, kind))),
    };
    let default = match words.get(2) {
        None => Vec::new(),
        Some(text) if text.starts_with('"') => {
            text.trim_matches('"').bytes().map(i64::from).collect()
        }
        Some(list) => list
            .split(',')
            .map(|number| number.parse().expect(list))
            .collect(),
    };
    Field {
        name: words[0],
        kind,
        count,
        offset: 0,
        default,
    }
}

fn add(layout: &mut Layout, mut field: Field) {
    if layout.like.is_some() {
        let known = layout
            .fields
            .iter_mut()
            .find(|known| known.name == field.name);
        known.expect(field.name).default = field.default;
        return;
    }
    let end = layout
        .fields
        .last()
        .map_or(0, |last| last.offset + last.size());
    field.offset = end.next_multiple_of(field.kind.alignment());
    layout.alignment = layout.alignment.max(field.kind.alignment());
    layout.size = (field.offset + field.size()).next_multiple_of(layout.alignment);
    layout.fields.push(field);
}
