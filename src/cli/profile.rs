//! The arguments that choose modelled hardware.

use std::{num::NonZeroUsize, path::PathBuf};

use plexq::{InputError, Profile};

#[derive(clap::Args)]
pub struct ProfileArgument {
    /// Model this hardware in virtual time: z14, z15, z16, ideal or a file. Add +metro-mirror or +zhyperwrite to a
    /// name for mirrored logs
    #[arg(long, value_name = "NAME|FILE")]
    profile: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct PlanningProfile {
    /// The hardware: z14, z15, z16, ideal or a file. Add +metro-mirror or +zhyperwrite to a name for mirrored logs
    /// [default: z16]
    #[arg(long, value_name = "NAME|FILE")]
    profile: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Threads {
    /// How many simulations to run at once; the result does not depend on it [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl ProfileArgument {
    pub fn load(&self) -> Result<Option<Profile>, InputError> {
        self.profile.as_ref().map(Profile::load).transpose()
    }
}

impl PlanningProfile {
    pub fn load(&self) -> Result<Profile, InputError> {
        Profile::load(self.profile.as_deref().unwrap_or("z16".as_ref()))
    }
}

impl Threads {
    pub fn count(&self) -> NonZeroUsize {
        let asked = self
            .threads
            .and_then(|threads| NonZeroUsize::new(threads.into()));
        asked
            .or_else(|| std::thread::available_parallelism().ok())
            .unwrap_or(NonZeroUsize::MIN)
    }
}
