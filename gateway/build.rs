//! Builds the web client in Cargo's output directory, and lists its files for `heartbeat::page`.

// The gateway may not touch a disk; its build has to.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

/// All that the bundle is made from. Tests are not among them, so editing one rebuilds nothing.
const INPUTS: &[&str] =
    &["src", "static", "build.mjs", "tsconfig.json", "package.json", "package-lock.json", ".npmrc"];
const OLDEST_NODE: u32 = 20;

type Result<T> = std::result::Result<T, String>;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(why) => {
            eprintln!("cannot build Berth's web client: {why}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(format!("{name} is not set"));
    let source = folder("CARGO_MANIFEST_DIR")?.with_file_name("web-client");
    let out = folder("OUT_DIR")?;
    let (copy, bundle) = (out.join("web-client"), out.join("bundle"));

    check_node()?;
    for input in INPUTS {
        // Relative, so that a checkout can move without a rebuild.
        println!("cargo::rerun-if-changed=../web-client/{input}");
        let (from, to) = (source.join(input), copy.join(input));
        remove(&to).and_then(|()| copy_tree(&from, &to)).map_err(about(&from))?;
    }
    install(&copy)?;

    remove(&bundle).map_err(about(&bundle))?;
    let quick = env::var("PROFILE").is_ok_and(|profile| profile == "debug").then_some("--quick");
    run(Command::new("node").arg("build.mjs").arg(&bundle).args(quick).current_dir(&copy))?;
    let table = out.join("assets.rs");
    fs::write(&table, asset_table(&bundle)?).map_err(about(&table))
}

fn check_node() -> Result<()> {
    let version = run(Command::new("node").arg("--version"))?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    if major.is_some_and(|major: u32| major >= OLDEST_NODE) {
        return Ok(());
    }
    Err(format!("`node` is {}; install Node.js {OLDEST_NODE} or later", version.trim()))
}

/// Installs the production dependencies, unless those of this lock file are there.
fn install(copy: &Path) -> Result<()> {
    let (lock, installed) = (copy.join("package-lock.json"), copy.join("node_modules/.berth-lock"));
    let wanted = fs::read(&lock).map_err(about(&lock))?;
    if fs::read(&installed).is_ok_and(|found| found == wanted) {
        return Ok(());
    }
    let flags = ["--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
    run(Command::new("npm").arg("ci").args(flags).current_dir(copy))?;
    fs::write(&installed, wanted).map_err(about(&installed))
}

/// A Rust expression: one `Asset` for each line of the bundle's list.
fn asset_table(bundle: &Path) -> Result<String> {
    let list = bundle.join("assets.txt");
    let mut table = String::from("&[\n");
    for line in fs::read_to_string(&list).map_err(about(&list))?.lines() {
        let (name, hash) = line.split_once(' ').ok_or(format!("{list:?} holds {line:?}"))?;
        let bytes = |file: &str| format!("include_bytes!(concat!(env!(\"OUT_DIR\"), {file:?}))");
        let packed = |ending| match bundle.join(format!("{name}.{ending}")).exists() {
            true => format!("Some({})", bytes(&format!("/bundle/{name}.{ending}"))),
            false => "None".to_owned(),
        };
        let (plain, gzip, brotli) = (bytes(&format!("/bundle/{name}")), packed("gz"), packed("br"));
        let etag = format!("W/\"{hash}\"");
        let fields = format!("plain: {plain}, gzip: {gzip}, brotli: {brotli}");
        writeln!(table, "Asset {{ name: {name:?}, etag: {etag:?}, {fields} }},")
            .map_err(|cause| cause.to_string())?;
    }
    Ok(table + "]")
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => format!(
            "`{program}` is not on PATH. Install Node.js {OLDEST_NODE} or later, with npm, and \
             build again. The finished binary needs neither."
        ),
        _ => format!("cannot run `{program}`: {cause}"),
    })?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}:\n{stdout}{stderr}", output.status));
    }
    Ok(stdout.into_owned())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name))
        });
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(to, fs::read(from)?)
}

fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |cause| format!("{}: {cause}", path.display())
}
