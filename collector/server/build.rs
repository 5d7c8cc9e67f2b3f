//! Generates what this crate is compiled from, beside its Rust sources.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    compile_gate_proto()?;
    bundle_console()
}

/// With `protox`, so that no `protoc` need be installed.
fn compile_gate_proto() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto/spanwarden");
    let files = protox::compile(["spanwarden/gate/v1/gate.proto"], ["../../proto"])?;
    Ok(tonic_prost_build::configure()
        .build_client(false)
        .build_transport(false)
        .compile_fds(files)?)
}

/// Leaves the console's script and style sheet in `OUT_DIR/console/dist`. It works on a copy, since
/// a build may not write to the checkout.
fn bundle_console() -> Result<(), Box<dyn std::error::Error>> {
    let copy = PathBuf::from(std::env::var("OUT_DIR")?).join("console");
    if copy.join("src").exists() {
        fs::remove_dir_all(copy.join("src"))?;
    }
    fs::create_dir_all(&copy)?;
    for name in ["src", "package.json", "package-lock.json", "tsconfig.json"] {
        println!("cargo::rerun-if-changed=../console/{name}");
        copy_tree(&Path::new("../console").join(name), &copy.join(name))?;
    }
    let lock = fs::read(copy.join("package-lock.json"))?;
    let installed = copy.join("node_modules/installed.json");
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(&copy, "ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund")?;
        fs::write(installed, lock)?;
    }
    npm(&copy, "run build")
}

fn copy_tree(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        // Not `fs::copy`, which would carry over a read-only checkout's permissions.
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn npm(folder: &Path, arguments: &str) -> Result<(), Box<dyn std::error::Error>> {
    let status = Command::new("npm").args(arguments.split(' ')).current_dir(folder).status();
    let status = status.map_err(|error| {
        format!("the console is built with npm, which did not start ({error}); install Node.js 20 or later")
    })?;
    if !status.success() {
        return Err(format!("`npm {arguments}` failed for the console, as it says above").into());
    }
    Ok(())
}
