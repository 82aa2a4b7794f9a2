//! The arguments that name a scenario and change it.

use std::path::PathBuf;

use plexq::{InputError, experiment::Scenario};

use super::exit::Failure;

#[derive(clap::Args)]
pub struct ScenarioArguments {
    #[arg(help = scenario_help())]
    scenario: Option<PathBuf>,

    /// Override a key of the scenario, as in flows.payments.rate=500 or flows.*.persistent=true
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(clap::Args)]
pub struct DetailArgument {
    /// How much of a modelled run goes message by message: all of it, windows of a forecast, or all where that takes
    /// a few seconds [default: auto]
    #[arg(long, value_name = "DETAIL", value_parser = ["auto", "full", "windows"])]
    detail: Option<String>,
}

impl DetailArgument {
    /// As an override of the scenario.
    pub fn setting(&self) -> Option<String> {
        self.detail
            .as_ref()
            .map(|detail| format!("run.detail={detail}"))
    }
}

fn scenario_help() -> String {
    format!(
        "A scenario file, or a built-in one: {}",
        Scenario::built_in_names().collect::<Vec<_>>().join(", ")
    )
}

impl ScenarioArguments {
    #[cfg(feature = "server")]
    pub fn new(scenario: Option<PathBuf>, set: Vec<String>) -> Self {
        Self { scenario, set }
    }

    /// The words that would name and override the scenario again. None, if neither was done.
    pub fn words(&self) -> Vec<String> {
        let overrides = self
            .set
            .iter()
            .flat_map(|setting| ["--set".to_owned(), setting.clone()]);
        self.scenario
            .iter()
            .map(|path| path.display().to_string())
            .chain(overrides)
            .collect()
    }

    /// The scenario that was named, or else the default one. `also` overrides it last.
    pub fn load(&self, also: impl IntoIterator<Item = String>) -> Result<Scenario, InputError> {
        let also: Vec<_> = also.into_iter().collect();
        let overrides: Vec<_> = self.set.iter().chain(&also).map(String::as_str).collect();
        match &self.scenario {
            Some(name_or_path) => Scenario::load(name_or_path, &overrides),
            None => Scenario::built_in("default", &overrides),
        }
    }

    /// The same for a command that models no run. It honours the keys for which `is_used` holds, given their parts.
    pub fn load_group(
        &self,
        command: &str,
        is_used: impl Fn(&[&str]) -> bool,
    ) -> Result<Scenario, Failure> {
        let scenario = self.load(None)?;
        match self
            .set
            .iter()
            .find(|setting| !is_used(&key_parts(setting)))
        {
            Some(setting) => Err(Failure::input(format_args!(
                "{command} has no use for --set {setting}; leave it out"
            ))),
            None => Ok(scenario),
        }
    }

    /// Whether they name a scenario, or override its members or its definitions.
    #[cfg(feature = "server")]
    pub fn state_a_group(&self) -> bool {
        self.scenario.is_some()
            || self
                .set
                .iter()
                .any(|setting| key_parts(setting)[0] != "run")
    }
}

fn key_parts(setting: &str) -> Vec<&str> {
    let key = setting.split_once('=').map_or(setting, |(key, _)| key);
    key.split('.')
        .map(|part| part.trim().trim_matches(['"', '\'']))
        .collect()
}
