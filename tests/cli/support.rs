//! Running the program in a directory of its own.

use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Desk(pub tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plexq"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.0)
            .env_remove("RUST_LOG")
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: &str) -> Ran {
        let output = assert_cmd::Command::from_std(self.command(line))
            .write_stdin(input)
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }
}

impl Ran {
    /// Checks the exit status, and that each of `texts` was printed. A line that was wrapped still matches.
    #[track_caller]
    pub fn shows(self, code: i32, texts: &[&str]) -> Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let printed = flat(&format!("{} {}", self.out, self.err));
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        for text in texts {
            assert!(
                printed.contains(&flat(text)),
                "no {text:?} in:\n{}{}",
                self.out,
                self.err
            );
        }
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}
