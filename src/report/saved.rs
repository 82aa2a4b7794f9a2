//! Results that were saved as JSON: reading them back, and merging the parts of a sweep or a campaign.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Document, Report,
    page::Page,
    sealed::{Pages, Views},
};
use crate::{
    experiment::{
        MAX_POINTS,
        results::{Campaign, Comparison, Grid, SCHEMA},
    },
    formats::{
        diagnostic::{Diagnostic, InputError, Origin},
        file::{self, Encoding},
    },
    model::units::GIB,
    plan::{Advice, BackupPlan, Sizing},
};

const NOT_A_RESULT: &str = "give what --format json printed, or a sweep's directory";

/// Any result that can be saved. It renders as the result itself does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Saved {
    /// From `compare`.
    Comparison(Comparison),
    /// From `sweep`.
    Sweep(Grid),
    /// From `verify`.
    Campaign(Campaign),
    /// From `size`.
    Sizing(Sizing),
    /// From `backup-plan`.
    BackupPlan(BackupPlan),
    /// From `advise`.
    Advice(Box<Advice>),
}

#[derive(Deserialize)]
struct Label {
    kind: String,
    schema: u32,
}

impl Saved {
    /// Reads files, and the `.json` files in directories. Several must be parts of one sweep or campaign, and a part
    /// that is given twice counts once.
    ///
    /// # Errors
    /// If there is no result, a file is not one, or two do not belong together.
    pub fn load(paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(if path.is_dir() {
                results_in(path)?
            } else {
                vec![path.clone()]
            });
        }
        let (first, rest) = files
            .split_first()
            .ok_or_else(|| fault(Path::new("."), "no result was given", NOT_A_RESULT))?;
        let mut whole = Self::read(first)?;
        let mut points = Vec::new();
        for path in rest {
            match (&mut whole, Self::read(path)?) {
                (Self::Sweep(grid), Self::Sweep(part))
                    if (&grid.fingerprint, &grid.vary) == (&part.fingerprint, &part.vary) =>
                {
                    points.push(part);
                }
                (Self::Campaign(campaign), Self::Campaign(part))
                    if campaign.fingerprint == part.fingerprint =>
                {
                    merge_shards(campaign, part)
                        .map_err(|problem| fault(path, problem, "give each shard of one split"))?;
                }
                _ => {
                    let problem = format!(
                        "this is not part of the same sweep or campaign as {}",
                        first.display()
                    );
                    return Err(fault(path, &problem, "report on each separately").into());
                }
            }
        }
        if let Self::Sweep(grid) = &mut whole {
            grid.absorb(points);
        }
        Ok(whole)
    }

    /// Whether it has no finding and lacks no part.
    pub fn is_clean(&self) -> bool {
        match self {
            Self::Comparison(comparison) => comparison.findings().is_empty(),
            Self::Sweep(grid) => grid.missing().is_empty() && !grid.has_findings(),
            Self::Campaign(campaign) => campaign.missing().is_empty() && campaign.violations == 0,
            Self::Sizing(sizing) => sizing.is_within_reach(),
            Self::BackupPlan(plan) => plan.is_within_reach(),
            Self::Advice(advice) => advice.is_within_reach(),
        }
    }

    fn read(path: &Path) -> Result<Self, InputError> {
        let text = file::read_text(path, file::open_text(path, Encoding::default())?.1, GIB)?;
        let damaged = |error: serde_json::Error| {
            let remedy = if error.is_eof() {
                "it was cut short; run its command again"
            } else {
                NOT_A_RESULT
            };
            let at = Origin::file(&path.display().to_string()).on_line(error.line().max(1) as u32);
            at.fault(format!("this is not a saved result: {error}"), remedy)
        };
        let Label { kind, schema } = serde_json::from_str(&text).map_err(damaged)?;
        let saved = match kind.as_str() {
            _ if schema > SCHEMA => {
                return Err(fault(path, "a newer plexq wrote this", "upgrade plexq").into());
            }
            "comparison" => serde_json::from_str(&text).map(Self::Comparison),
            "sweep" => serde_json::from_str(&text).map(Self::Sweep),
            "campaign" => serde_json::from_str(&text).map(Self::Campaign),
            "sizing" => serde_json::from_str(&text).map(Self::Sizing),
            "backup-plan" => serde_json::from_str(&text).map(Self::BackupPlan),
            "advice" => serde_json::from_str(&text).map(Self::Advice),
            _ => {
                return Err(
                    fault(path, "this is of no kind that plexq saves", NOT_A_RESULT).into(),
                );
            }
        };
        match saved.map_err(damaged)? {
            Self::Sweep(grid) if !is_sound(&grid) => Err(fault(
                path,
                "this sweep's points do not fit its axes",
                "run the sweep again",
            )
            .into()),
            saved => Ok(saved),
        }
    }

    fn views(&self) -> (&dyn Views, &dyn Pages) {
        match self {
            Self::Comparison(result) => (result, result),
            Self::Sweep(result) => (result, result),
            Self::Campaign(result) => (result, result),
            Self::Sizing(result) => (result, result),
            Self::BackupPlan(result) => (result, result),
            Self::Advice(result) => (&**result, &**result),
        }
    }
}

fn fault(path: &Path, problem: &str, remedy: &str) -> Diagnostic {
    Origin::file(&path.display().to_string()).fault(problem, remedy)
}

fn results_in(directory: &Path) -> Result<Vec<PathBuf>, InputError> {
    let entries = std::fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(file::unreadable(directory))?;
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    files.sort();
    if files.is_empty() {
        return Err(fault(
            directory,
            "this directory holds no .json file",
            NOT_A_RESULT,
        )
        .into());
    }
    Ok(files)
}

fn is_sound(grid: &Grid) -> bool {
    (1..=MAX_POINTS).contains(&grid.size())
        && grid
            .points
            .iter()
            .all(|point| point.index < grid.size() && point.values == grid.values_at(point.index))
}

/// Totals cannot be taken apart, so a part must be wholly new or wholly known.
fn merge_shards(whole: &mut Campaign, part: Campaign) -> Result<(), &'static str> {
    let is_known = |shard| whole.shards.binary_search(shard).is_ok();
    match (whole.shards.first(), part.shards.first()) {
        (None, _) => {}
        (_, None) => *whole = part,
        (Some(one), Some(other)) if one.count != other.count => {
            return Err("this is from a split into another number of shards");
        }
        _ if part.shards.iter().all(is_known) => {}
        _ if part.shards.iter().any(is_known) => {
            return Err("this holds some shards that were given already");
        }
        _ => whole.absorb(part),
    }
    Ok(())
}

impl Report for Saved {}
impl Document for Saved {}

impl Views for Saved {
    fn text(&self) -> String {
        match self {
            Self::Sweep(_) | Self::Campaign(_) => self.page().into_text(),
            _ => self.views().0.text(),
        }
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        self.views().0.csv(out)
    }
}

impl Pages for Saved {
    fn title(&self) -> String {
        self.views().1.title()
    }

    fn page(&self) -> Page {
        self.views().1.merged_page()
    }

    fn keep_only(&mut self, names: &mut super::only::Names) {
        match self {
            Self::Comparison(comparison) => comparison.keep_only(names),
            Self::Sweep(grid) => grid.keep_only(names),
            Self::Campaign(campaign) => campaign.keep_only(names),
            Self::Sizing(sizing) => sizing.keep_only(names),
            Self::BackupPlan(plan) => plan.keep_only(names),
            Self::Advice(advice) => advice.keep_only(names),
        }
    }
}
