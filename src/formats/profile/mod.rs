//! Profile files, and the built-in ones.

#[cfg(test)]
mod tests;

use std::path::Path;

use super::{
    diagnostic::{Diagnostic, Diagnostics, InputError, suggest},
    file,
    tree::{Fields, MAX_FILE_BYTES, Node, Value},
};
use crate::model::profile::{Basis, Figure, Mirroring, Parameter, Profile, Unit};

const BUILT_IN: &[(&str, &str)] = &[
    ("z14", include_str!("z14.toml")),
    ("z15", include_str!("z15.toml")),
    ("z16", include_str!("z16.toml")),
    ("ideal", include_str!("ideal.toml")),
];
/// Below this a day's log would take centuries, which no clock here can count.
const LEAST_RATE: f64 = 1000.0;
const MAX_BASIS_CHARS: usize = 400;

impl Profile {
    /// Reads the file at `name_or_path` or, if there is no such file, the built-in profile of that name.
    /// A built-in name may end in `+metro-mirror` or `+zhyperwrite`.
    ///
    /// # Errors
    /// If there is neither, or the file is wrong.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = name_or_path.as_ref();
        let name = path.display().to_string();
        if let Some(profile) = built_in(&name).filter(|_| !path.is_file()) {
            return Ok(profile);
        }
        let missing = || InputError::not_found("profile", &name, Self::built_in_names());
        read(
            &name,
            &file::read(path, MAX_FILE_BYTES).map_err(|error| error.if_missing(missing))?,
        )
    }

    /// Reads TOML, which errors and results will call `name`.
    ///
    /// # Errors
    /// If the text is wrong.
    pub fn from_text(name: &str, text: &str) -> Result<Self, InputError> {
        read(name, text.as_bytes())
    }

    /// For forecasting a measured run, whose recoveries are brief beside a z16's.
    pub(crate) fn like_a_local_disk() -> Self {
        let text = "extends = 'z16'\nlog_read_rate = '2GB/s'\nrestore_rate = '2GB/s'\nrequest = '1us'\n\
                    reallocation = '0s'\nadmin_rebuild = '0s'\nmember_restart = '0s'\nrebuild = '0s'";
        Self::from_text("local", text).expect("the text is valid")
    }

    /// The names of the profiles that are compiled in.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }
}

fn built_in(name: &str) -> Option<Profile> {
    let (machine, mirroring) = name.split_once('+').unwrap_or((name, "none"));
    let (_, text) = BUILT_IN
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(machine))?;
    let (_, mirroring) = Mirroring::WORDS
        .into_iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(mirroring))?;
    Some(Profile {
        mirroring,
        ..Profile::from_text(&name.to_lowercase(), text).expect("the built-in profiles are valid")
    })
}

/// Figures that stand in for a profile's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProfileChanges {
    base: Option<Profile>,
    mirroring: Option<Mirroring>,
    /// By place in [`Parameter::ALL`].
    figures: Vec<Option<Figure>>,
}

impl ProfileChanges {
    /// The table has the keys of a profile's file.
    pub fn read(table: Option<&Node>, faults: &Diagnostics) -> Self {
        let figure_keys = Parameter::ALL.iter().map(|parameter| parameter.key());
        let keys: Vec<_> = ["extends", "mirroring"]
            .into_iter()
            .chain(figure_keys)
            .collect();
        let fields = Fields::new(table, &keys, faults);
        let base = fields.get("extends", |node| {
            built_in(node.text()?)
                .ok_or_else(|| node.bad(suggest(&node.shown(), Profile::built_in_names())))
        });
        let mirroring = fields.get("mirroring", |node| node.word(&Mirroring::WORDS));
        let stated = |parameter: &Parameter| {
            fields.get(parameter.key(), |node| figure(node, parameter.unit()))
        };
        Self {
            base,
            mirroring,
            figures: Parameter::ALL.iter().map(stated).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.base.is_none() && self.mirroring.is_none() && self.figures.iter().all(Option::is_none)
    }

    /// Each as `key = value`.
    pub fn described(&self) -> Vec<String> {
        let mut changes: Vec<_> = self
            .base
            .iter()
            .map(|base| format!("extends = {}", base.name))
            .collect();
        let mirroring = Mirroring::WORDS
            .iter()
            .find(|(_, mirroring)| Some(*mirroring) == self.mirroring);
        changes.extend(mirroring.map(|(word, _)| format!("mirroring = {word}")));
        for (parameter, figure) in Parameter::ALL.iter().zip(&self.figures) {
            changes.extend(
                figure
                    .as_ref()
                    .map(|figure| format!("{} = {}", parameter.key(), figure.written)),
            );
        }
        changes
    }

    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut changed = self.base.as_ref().unwrap_or(profile).clone();
        changed.mirroring = self.mirroring.unwrap_or(changed.mirroring);
        for (figure, stated) in changed.figures.iter_mut().zip(&self.figures) {
            if let Some(stated) = stated {
                figure.clone_from(stated);
            }
        }
        changed
    }
}

fn read(name: &str, bytes: &[u8]) -> Result<Profile, InputError> {
    let root = Node::parse_document(name, bytes)?;
    let faults = &Diagnostics::default();
    let ProfileChanges {
        base,
        mirroring,
        figures: stated,
    } = ProfileChanges::read(Some(&root), faults);
    faults.stop_if_any()?;

    let figures = Parameter::ALL.iter().zip(stated).map(|(&parameter, stated)| {
        let inherited = base.as_ref().map(|base| base.figure(parameter).clone());
        stated.or(inherited).or_else(|| Figure::if_unstated(parameter)).ok_or_else(|| {
            let remedy = "start from a built-in profile, as in extends = \"z16\", or state every figure";
            root.at.fault(format!("this profile has no `{}`", parameter.key()), remedy)
        })
    });
    let figures = figures.collect::<Result<_, _>>()?;
    let mirroring = mirroring
        .or(base.map(|base| base.mirroring))
        .unwrap_or(Mirroring::None);
    Ok(Profile {
        name: name.to_owned(),
        mirroring,
        figures,
    })
}

/// A bare value, or a table with the value and its `source` or why it is `assumed`.
fn figure(node: &Node, unit: Unit) -> Result<Figure, Diagnostic> {
    const KEYS: [&str; 3] = ["value", "source", "assumed"];
    if let Some(unknown) = node
        .entries()
        .iter()
        .find(|entry| !KEYS.contains(&entry.key.as_str()))
    {
        return Err(unknown.unknown_key(KEYS));
    }
    let value = match node.value {
        Value::Table(_) => node
            .get("value")
            .ok_or_else(|| node.bad("add its `value`"))?,
        _ => node,
    };
    let words = |node: &Node| Ok(node.text()?.chars().take(MAX_BASIS_CHARS).collect());
    let basis = match (node.get("source"), node.get("assumed")) {
        (Some(source), None) => Basis::Source(words(source)?),
        (None, Some(why)) => Basis::Assumed(words(why)?),
        (None, None) => Basis::Assumed("the profile gives no source".to_owned()),
        (Some(_), Some(why)) => {
            return Err(why.bad("give a `source` or say why it is `assumed`, not both"));
        }
    };
    let amount = match unit {
        Unit::Time => value.duration()?.as_secs_f64(),
        Unit::Size | Unit::Rate if value.is_word("unlimited") => f64::INFINITY,
        Unit::Size => value.size()? as f64,
        Unit::Rate => value.byte_rate()?,
    };
    if unit != Unit::Time && amount < LEAST_RATE {
        return Err(value.bad("use at least 1 KB, or \"unlimited\""));
    }
    Ok(Figure {
        amount,
        written: value.shown(),
        basis,
    })
}
