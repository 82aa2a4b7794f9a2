//! The arguments that say which group to serve: a scenario's layout, or MQSC files and a policy.

use std::{path::PathBuf, time::Duration};

use plexq::{
    Encoding, GroupName, GroupOptions, Profile,
    plan::{Rehearsal, Sources},
    server::SyncpointDefault,
};

use super::{
    exit::Failure, members::Members, scenario::ScenarioArguments, sources::EncodingArgument,
};

const BACKUP_EVERY: Duration = Duration::from_secs(30 * 60);

#[derive(clap::Args)]
#[group(id = "served")]
pub struct ServedArguments {
    /// A scenario, by its file or its built-in name; or MQSC files, with a CFRM policy if you have one
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Override a key of the scenario, as in group.members=2
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// The scenario's layout [default: the first]
    #[arg(long, value_name = "NAME")]
    layout: Option<String>,

    /// With MQSC files, the group's name [default: the policy's, or QSG1]
    #[arg(long, value_name = "NAME")]
    group: Option<GroupName>,

    /// With MQSC files, the queue managers [default: 3]
    #[arg(long, value_name = "N|NAME,...")]
    members: Option<Members>,

    #[command(flatten)]
    encoding: EncodingArgument,

    /// What an MQI put or get does with neither syncpoint option: join the unit of work, or take effect at once
    #[arg(long, value_name = "PLATFORM", default_value = "zos", value_parser = ["zos", "distributed"])]
    syncpoint_default: String,

    /// Have calls, commits and recoveries take their modelled time on this hardware: z14, z15, z16, ideal or a file
    #[arg(long, value_name = "NAME|FILE")]
    profile: Option<PathBuf>,
}

pub struct Served {
    pub options: GroupOptions,
    pub backup_every: Option<Duration>,
}

impl ServedArguments {
    pub fn syncpoint_default(&self) -> SyncpointDefault {
        match &*self.syncpoint_default {
            "distributed" => SyncpointDefault::Distributed,
            _ => SyncpointDefault::Zos,
        }
    }

    /// With no files, it is the built-in scenario `by_default` or else the default one.
    pub fn load(&self, command: &str, by_default: Option<&str>) -> Result<Served, Failure> {
        let mut served = match &self.files[..] {
            [] => self.load_scenario(command, by_default.map(PathBuf::from))?,
            [path]
                if !path.exists()
                    || path
                        .extension()
                        .is_some_and(|own| own.eq_ignore_ascii_case("toml")) =>
            {
                self.load_scenario(command, Some(path.clone()))?
            }
            _ => self.load_definitions(command)?,
        };
        served.options = served.options.memory_limit(memory_for_messages());
        if let Some(path) = &self.profile {
            served.options = served.options.profile(&Profile::load(path)?);
        }
        Ok(served)
    }

    /// As they would be typed again.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<_> = self
            .files
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        let encoding = self.encoding.encoding;
        let is_zos = self.syncpoint_default() == SyncpointDefault::Zos;
        let options = [
            ("--layout", self.layout.clone()),
            ("--group", self.group.as_ref().map(ToString::to_string)),
            ("--members", self.members.as_ref().map(ToString::to_string)),
            (
                "--encoding",
                (encoding != Encoding::default()).then(|| encoding.to_string()),
            ),
            (
                "--syncpoint-default",
                (!is_zos).then(|| self.syncpoint_default.clone()),
            ),
            (
                "--profile",
                self.profile.as_ref().map(|path| path.display().to_string()),
            ),
        ];
        let settings = self
            .set
            .iter()
            .map(|setting| ("--set", Some(setting.clone())));
        for (option, value) in options.into_iter().chain(settings) {
            if let Some(value) = value {
                words.extend([option.to_owned(), value]);
            }
        }
        words
    }

    fn load_scenario(&self, command: &str, path: Option<PathBuf>) -> Result<Served, Failure> {
        self.check_scenario_names_the_group()?;
        let arguments = ScenarioArguments::new(path, self.set.clone());
        let first = arguments
            .load(None)?
            .layout_names()
            .next()
            .map(str::to_owned);
        let layout = self
            .layout
            .as_deref()
            .or(first.as_deref())
            .unwrap_or_default();
        let scenario =
            arguments.load_group(command, |key| is_used(key, layout, self.profile.is_some()))?;
        let mut options = GroupOptions::for_scenario(&scenario, layout).ok_or_else(|| {
            let known = scenario.layout_names().collect::<Vec<_>>().join(", ");
            Failure::input(format_args!(
                "{} has no layout {layout:?}; it has {known}",
                scenario.name()
            ))
        })?;
        options = options.expiry_scan_seconds(1);
        if arguments.state_a_group() || self.layout.is_some() {
            options = options.insist();
        }
        Ok(Served {
            options,
            backup_every: scenario.backup_every(layout),
        })
    }

    fn check_scenario_names_the_group(&self) -> Result<(), Failure> {
        if self.group.is_some() || self.members.is_some() {
            return Err(Failure::input(
                "a scenario names its group and members; use --set group.name or group.members",
            ));
        }
        Ok(())
    }

    fn load_definitions(&self, command: &str) -> Result<Served, Failure> {
        let mut sources = Sources::new(&self.files);
        sources.encoding = self.encoding.encoding;
        sources.group.clone_from(&self.group);
        let rehearsal = Rehearsal::of(&sources, self.layout.as_deref())?;
        if rehearsal.has_scenario() {
            if let [path] = &self.files[..] {
                return self.load_scenario(command, Some(path.clone()));
            }
            self.check_scenario_names_the_group()?;
        }
        if !self.set.is_empty() {
            return Err(Failure::input("--set needs a scenario, and no other file"));
        }
        let mut options = rehearsal.options().insist();
        if let Some(name) = &self.group {
            options = options.name(name);
        }
        if let Some(members) = &self.members {
            options = members.give_to(options);
        }
        Ok(Served {
            options,
            backup_every: Some(BACKUP_EVERY),
        })
    }
}

/// A server has no load and no events of its own, and serves one layout.
fn is_used(key: &[&str], layout: &str, has_profile: bool) -> bool {
    let is_served = |name: &str| {
        name.strip_suffix('*')
            .map_or(name == layout, |start| layout.starts_with(start))
    };
    match key {
        ["layouts", _, "route", ..] => false,
        ["layouts", name, "set", key @ ..] => is_served(name) && is_used(key, layout, has_profile),
        ["profile", ..] => has_profile,
        ["layouts", name, ..] => is_served(name),
        ["group", "name" | "members"] | ["run", "backup_every"] => true,
        _ => false,
    }
}

/// Half of what the process may have, so that full queues give 2192 and not a kill by the system.
fn memory_for_messages() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory)
        / 2
}
