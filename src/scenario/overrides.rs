//! `--set KEY=VALUE` and a layout's `set`, written into the tree before it is read.
//!
//! Nothing here judges a value or a final key: the reader does, and blames the override.

use super::limits::{MAX_KEY_BYTES, MAX_SET_KEYS};
use crate::formats::diagnostic::{Diagnostic, Origin, suggest};
use crate::formats::tree::{Node, Value};
use crate::model::name::matches_generic;

/// Applies one `KEY=VALUE`. `rank` counts the overrides from 1.
pub(super) fn apply_argument(
    root: &mut Node,
    argument: &str,
    rank: usize,
) -> Result<(), Diagnostic> {
    let whole = Origin::whole("--set", argument.trim(), rank);
    let Some((key, value)) = whole.text().split_once('=') else {
        return Err(whole.fault(
            "an override needs a value",
            "write KEY=VALUE, such as run.backup_every=15m",
        ));
    };
    let end = whole.text().len();
    let setting = Node::parse_value(
        &whole.part(0..key.trim_end().len()),
        &whole.part(end - value.trim().len()..end),
    )?;
    let holder = Node {
        value: Value::Table(vec![setting]),
        ..Node::empty_table("", &whole)
    };
    settings(&holder)?
        .iter()
        .try_for_each(|setting| apply(root, setting))
}

/// The entries of a `set` table, each under its whole dotted key. Dots divide a key whether or not it was quoted.
pub(super) fn settings(table: &Node) -> Result<Vec<Node>, Diagnostic> {
    table.table()?;
    check_extent(table, 0, &mut 0)?;
    let mut settings: Vec<Node> = Vec::new();
    for leaf in table.leaves() {
        let key = leaf.key.replace(['"', '\''], "");
        settings.retain(|earlier| earlier.key != key);
        settings.push(Node { key, ..leaf });
    }
    Ok(settings)
}

fn check_extent(node: &Node, key_bytes: usize, leaves: &mut usize) -> Result<(), Diagnostic> {
    *leaves += usize::from(node.entries().is_empty());
    if key_bytes > MAX_KEY_BYTES || *leaves > MAX_SET_KEYS {
        let remedy = format!(
            "use at most {MAX_SET_KEYS} keys of {MAX_KEY_BYTES} bytes; a trailing * matches many names"
        );
        return Err(node.key_at.fault("too much to set", remedy));
    }
    node.entries()
        .iter()
        .try_for_each(|entry| check_extent(entry, key_bytes + entry.key.len() + 1, leaves))
}

/// Applies one of [`settings`].
pub(super) fn apply(root: &mut Node, setting: &Node) -> Result<(), Diagnostic> {
    match setting.key.split_once('.') {
        Some(("flows", path)) => {
            let flows = entries_mut(child(root, "flows", setting)?)?;
            let (chosen, rest) = choose(
                "flow",
                flows.iter().map(|flow| flow.key.as_str()),
                path,
                setting,
            )?;
            chosen
                .into_iter()
                .try_for_each(|flow| put(&mut flows[flow], rest, setting))
        }
        Some(("layouts", path)) => apply_to_layouts(
            entries_mut(child(root, "layouts", setting)?)?,
            path,
            setting,
        ),
        Some(("events", path)) => {
            let events = match entries_mut(root)?
                .iter_mut()
                .find(|entry| entry.key == "events")
            {
                Some(Node {
                    value: Value::List(events),
                    ..
                }) => &mut events[..],
                _ => &mut [],
            };
            let numbers: Vec<_> = (0..events.len()).map(|number| number.to_string()).collect();
            let (chosen, rest) =
                choose("event", numbers.iter().map(String::as_str), path, setting)?;
            chosen
                .into_iter()
                .try_for_each(|event| put(&mut events[event], rest, setting))
        }
        _ => put(root, &setting.key, setting),
    }
}

/// Splits `NAME.REST`, where NAME may hold dots or end in `*`, into the places of the names that it picks, and REST.
fn choose<'a, 'p>(
    kind: &str,
    names: impl Iterator<Item = &'a str> + Clone,
    path: &'p str,
    setting: &Node,
) -> Result<(Vec<usize>, &'p str), Diagnostic> {
    let leads = |name: &&str| {
        path.strip_prefix(name)
            .is_some_and(|rest| rest.starts_with('.'))
    };
    let name_end = names.clone().filter(leads).map(str::len).max();
    let Some(dot) = name_end
        .or(path.find("*.").map(|star| star + 1))
        .or(path.find('.'))
    else {
        let remedy = format!("write {kind}s.NAME.KEY, with * for every {kind}");
        return Err(setting.key_at.fault(
            format!("`{}` does not name one {kind}'s key", setting.key),
            remedy,
        ));
    };
    let pattern = &path[..dot];
    let rest = &path[dot + 1..];
    let picked = names
        .clone()
        .enumerate()
        .filter(|(_, name)| matches_generic(pattern, name));
    let places: Vec<_> = picked.map(|(place, _)| place).collect();
    if places.is_empty() {
        return Err(setting.key_at.fault(
            format!("there is no {kind} `{pattern}`"),
            suggest(pattern, names),
        ));
    }
    Ok((places, rest))
}

fn apply_to_layouts(layouts: &mut [Node], path: &str, setting: &Node) -> Result<(), Diagnostic> {
    let (mut chosen, rest) = choose(
        "layout",
        layouts.iter().map(|layout| layout.key.as_str()),
        path,
        setting,
    )?;
    let Some((kind @ ("structures" | "queues" | "facilities"), object)) = rest.split_once('.')
    else {
        return chosen
            .into_iter()
            .try_for_each(|layout| put(&mut layouts[layout], rest, setting));
    };
    // A name may hold dots, and only `retry` has keys of its own.
    let within_retry = object.rfind(".retry.").filter(|_| kind == "queues");
    let Some((name, attribute)) = within_retry
        .or(object.rfind('.'))
        .map(|dot| (&object[..dot], &object[dot + 1..]))
    else {
        let remedy = format!("write {kind}.NAME.ATTRIBUTE");
        return Err(setting
            .key_at
            .fault(format!("`{}` names no attribute", setting.key), remedy));
    };
    // Under `layouts.*`, a name that only some layouts have means those layouts, and is not added to the rest.
    let mentions = |layout: &usize| {
        let objects = layouts[*layout].get(kind).map_or(&[][..], Node::entries);
        objects
            .iter()
            .any(|object| matches_generic(name, &object.key) || matches_generic(&object.key, name))
    };
    if chosen.iter().any(mentions) {
        chosen.retain(mentions);
    }
    chosen.into_iter().try_for_each(|layout| {
        put(
            child(child(&mut layouts[layout], kind, setting)?, name, setting)?,
            attribute,
            setting,
        )
    })
}

fn put(table: &mut Node, path: &str, setting: &Node) -> Result<(), Diagnostic> {
    let Some((head, rest)) = path.split_once('.') else {
        return insert(table, path, setting);
    };
    let inner = child(table, head, setting)?;
    match (head, &inner.value) {
        // The keys of these tables hold dots of their own.
        ("set" | "route", _) => return insert(inner, rest, setting),
        (_, Value::Table(_)) => {}
        // The rate that every member had stays with those not named.
        ("other_log", _) => {
            inner.value = Value::Table(vec![Node {
                key: "*".to_owned(),
                ..inner.clone()
            }])
        }
        _ => *inner = Node::empty_table(head, &setting.key_at),
    }
    put(inner, rest, setting)
}

fn insert(table: &mut Node, key: &str, setting: &Node) -> Result<(), Diagnostic> {
    let entries = entries_mut(table)?;
    entries.retain(|entry| entry.key != key);
    entries.push(Node {
        key: key.to_owned(),
        ..setting.clone()
    });
    Ok(())
}

/// The entry under `key`, made as an empty table if there is none.
fn child<'a>(table: &'a mut Node, key: &str, setting: &Node) -> Result<&'a mut Node, Diagnostic> {
    let entries = entries_mut(table)?;
    let place = entries
        .iter()
        .position(|entry| entry.key == key)
        .unwrap_or_else(|| {
            entries.push(Node::empty_table(key, &setting.key_at));
            entries.len() - 1
        });
    Ok(&mut entries[place])
}

fn entries_mut(table: &mut Node) -> Result<&mut Vec<Node>, Diagnostic> {
    match &mut table.value {
        Value::Table(entries) => Ok(entries),
        _ => Err(table.at.fault(
            format!("`{}` has no keys to set", table.key),
            "make it a table",
        )),
    }
}
