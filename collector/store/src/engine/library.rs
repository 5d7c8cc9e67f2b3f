//! Gets the ClickHouse engine, `libchdb.so`, which its makers publish through npm.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha512};

const VERSION: &str = "26.7.3-stable.1";
const FILE: &str = "libchdb.so";
const ALTERNATIVES: &str = "set clickhouse.library (or SPANWARDEN_CHDB_LIBRARY) to a copy of libchdb.so, or use a \
                            ClickHouse server with --clickhouse-url";

/// Operating system, architecture, npm package, and the SHA-512 of its archive.
const PACKAGES: &[(&str, &str, &str, &str)] = &[(
    "linux",
    "x86_64",
    "@chdb/lib-linux-x64-gnu",
    "5cff7b98caa7739b59a4a432c11f0dedc2d3b073624e61ebdf4a42e66ce8de35a6ba48ca9f62016bad1cd81fe059435cb858ce3235a8a2b408082a81563e70a7",
)];

/// The library's path, fetching it into the user's cache folder on first use.
pub fn find(configured: Option<&Path>) -> anyhow::Result<PathBuf> {
    let from_env = std::env::var_os("SPANWARDEN_CHDB_LIBRARY").map(PathBuf::from);
    if let Some(path) = configured.or(from_env.as_deref()) {
        return path
            .canonicalize()
            .with_context(|| format!("clickhouse.library: cannot read {}", path.display()));
    }
    if let Some(library) = packaged() {
        return Ok(library);
    }
    let cache =
        dirs::cache_dir().with_context(|| format!("there is no cache folder; {ALTERNATIVES}"))?;
    let folder = cache.join("spanwarden").join(format!("chdb-{VERSION}"));
    let library = folder.join(FILE);
    if !library.exists() {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        // Collectors that start together fetch it once.
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        if !library.exists() {
            fetch(&folder)
                .with_context(|| format!("cannot get the ClickHouse engine; {ALTERNATIVES}"))?;
        }
    }
    Ok(library)
}

/// Where the image, the Debian package and the archive have it, seen from `bin/spanwarden`.
fn packaged() -> Option<PathBuf> {
    let binary = std::env::current_exe().ok()?;
    Some(binary.parent()?.parent()?.join("lib/spanwarden").join(FILE)).filter(|it| it.exists())
}

fn fetch(folder: &Path) -> anyhow::Result<()> {
    let platform = (std::env::consts::OS, std::env::consts::ARCH);
    let Some((.., package, sha512)) =
        PACKAGES.iter().find(|(os, arch, ..)| (*os, *arch) == platform)
    else {
        bail!("no checksum is pinned for {} on {}", platform.0, platform.1);
    };
    tracing::info!("fetching the ClickHouse engine (178 MB, once) into {}", folder.display());
    let progress = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {msg} {elapsed}")?);
    progress.enable_steady_tick(Duration::from_millis(100));
    progress.set_message("downloading");
    let scratch = tempfile::tempdir_in(folder)?;
    let packed = Command::new("npm")
        .args(["pack", "--loglevel=error", &format!("{package}@{VERSION}")])
        .current_dir(scratch.path())
        .output()
        .context("npm, which downloads it, could not be run")?;
    ensure!(
        packed.status.success(),
        "npm pack failed: {}",
        String::from_utf8_lossy(&packed.stderr).trim()
    );
    let archive = fs::read_dir(scratch.path())?.next().context("npm pack wrote no file")??.path();

    progress.set_message("checking");
    ensure!(
        checksum(&archive)? == *sha512,
        "{package}@{VERSION} does not match its pinned checksum"
    );

    progress.set_message("unpacking");
    tar::Archive::new(flate2::read::GzDecoder::new(File::open(&archive)?))
        .unpack(scratch.path())?;
    let unpacked = scratch.path().join("package").join(FILE);
    File::open(&unpacked)?.sync_all()?;
    fs::rename(unpacked, folder.join(FILE))?;
    progress.finish_and_clear();
    Ok(())
}

fn checksum(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha512::new(), vec![0; 1 << 20]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hex::encode(hasher.finalize()))
}
