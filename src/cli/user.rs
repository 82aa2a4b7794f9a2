//! `plexq user`.

use std::io::{self, BufRead, IsTerminal, Read};

use plexq::{
    Encoding,
    server::{Role, Users},
};

use super::{
    exit::{Done, Failure},
    output::print,
};

const MAX_PASSWORD_BYTES: u64 = 4096;

/// Write one user's lines for a users file; the password is asked for, or is the first line of standard input
#[derive(clap::Args)]
#[command(after_help = "Example: plexq user alice --role admin >> users.toml")]
pub struct Arguments {
    /// The name to log in with
    name: String,

    /// admin, read-only or messaging
    #[arg(long)]
    role: Role,
}

pub fn run(Arguments { name, role }: Arguments) -> Result<Done, Failure> {
    print(
        password()
            .and_then(|password| Users::entry(&name, role, &password))
            .map_err(Failure::input)?,
    )?;
    Ok(Done::Clean)
}

fn password() -> io::Result<String> {
    if !io::stdin().is_terminal() {
        let line = Encoding::default()
            .decode(io::stdin().take(MAX_PASSWORD_BYTES))
            .lines()
            .next();
        return line.unwrap_or(Ok(String::new()));
    }
    let first = rpassword::prompt_password("Password: ")?;
    let second = rpassword::prompt_password("Again: ")?;
    if first == second {
        Ok(first)
    } else {
        Err(io::Error::other("the two passwords differ"))
    }
}
