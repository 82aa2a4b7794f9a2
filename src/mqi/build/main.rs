//! The build script. It generates the MQI's Rust types, C headers and COBOL copybooks from the tables, and compiles
//! the library, since `cargo install` would install none.
#![expect(clippy::disallowed_methods, reason = "a build is no part of a group")]

mod c;
mod cobol;
mod rust;
mod tables;

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
};

/// The library, and the files that it shares with the crate.
const LIBRARY_SOURCES: [&str; 5] = [
    "library",
    "charset.rs",
    "frame.rs",
    "property.rs",
    "rfh2.rs",
];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in LIBRARY_SOURCES.iter().chain(&["tables"]) {
        println!("cargo::rerun-if-changed=src/mqi/{source}");
    }
    let constants = tables::constants();
    let layouts = tables::layouts(&constants);
    fs::write(out.join("constants.rs"), rust::constants(&constants)?)?;
    fs::write(out.join("layouts.rs"), rust::layouts(&layouts)?)?;
    fs::write(out.join("ebcdic.rs"), rust::code_pages()?)?;
    if env::var_os("CARGO_FEATURE_SERVER").is_none() {
        return Ok(());
    }

    let compilers = [compile(&out, false)?, compile(&out, true)?];
    let mut list = "&[\n".to_owned();
    for (name, text) in [
        c::headers(&constants, &layouts)?,
        cobol::copybooks(&constants, &layouts)?,
    ]
    .concat()
    {
        fs::write(out.join(&name), text)?;
        writeln!(list, "({name:?}, include_str!({:?})),", out.join(&name))?;
    }
    fs::write(out.join("includes.rs"), list + "]")?;
    for mut compiler in compilers {
        if !compiler.wait()?.success() {
            return Err("the MQI library does not compile".into());
        }
    }
    Ok(())
}

/// COBOL passes everything by reference under the same names, so it needs a library of its own.
fn compile(out: &Path, is_for_cobol: bool) -> Result<Child, Box<dyn Error>> {
    let name = if is_for_cobol { "mqmcb" } else { "mqm" };
    let level = if env::var("OPT_LEVEL")? == "0" {
        "0"
    } else {
        "2"
    };
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([
        "src/mqi/library/lib.rs",
        "--edition=2024",
        "--crate-type=cdylib",
        "--cap-lints=allow",
    ]);
    rustc.args(["--crate-name", name, "--target", &env::var("TARGET")?]);
    rustc.args([
        "-Cstrip=symbols",
        "-Cpanic=unwind",
        &format!("-Copt-level={level}"),
    ]);
    // A musl target would otherwise link statically, and so make no shared library.
    if env::var("CARGO_CFG_TARGET_ENV")? == "musl" {
        rustc.arg("-Ctarget-feature=-crt-static");
    }
    if env::var("CARGO_CFG_TARGET_OS")? == "macos" {
        rustc.arg(format!(
            "-Clink-arg=-Wl,-install_name,@rpath/lib{name}.dylib"
        ));
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if is_for_cobol {
        rustc.arg("--cfg=cobol");
    }
    rustc.arg("-o").arg(out.join(format!("{name}.library")));
    Ok(rustc.spawn()?)
}
