//! Keeps the engine from the files and ports around it, with two walls that do not depend on each
//! other. It runs as `clickhouse-local`, which lets any client name any file, whatever its grants.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

/// More than a pipe holds, even with pages of 64 KiB.
const OVER_A_PIPEFUL: usize = 2 << 20;

/// The first wall. `file()`, and each format that takes a file's name, starts by asking for the
/// working directory, and so fails once that is gone.
///
/// The engine needs the directory while it loads, and must have lost it before it listens. So it
/// reads `statements` from the pipe that this returns, and gets them only after the removal.
pub fn without_working_directory(
    folder: &Path,
    statements: &'static str,
) -> io::Result<(PathBuf, OwnedFd)> {
    let mut directory = folder.join("start");
    if std::fs::create_dir_all(&directory).is_err() {
        // The disk is full, and queries are still wanted.
        directory = tempfile::tempdir()?.keep();
    }
    std::env::set_current_dir(&directory)?;
    let (reader, mut writer) = io::pipe()?;
    std::thread::spawn(move || {
        // This write ends only when the engine has begun to read, which it does once it has loaded.
        let sent = (writer.write_all(&vec![b' '; OVER_A_PIPEFUL]))
            .and_then(|()| std::fs::remove_dir(&directory))
            .and_then(|()| writer.write_all(statements.as_bytes()));
        if let Err(error) = sent {
            tracing::error!("cannot remove {}: {error}", directory.display());
            super::child::end(1);
        }
    });
    Ok((format!("/dev/fd/{}", reader.as_raw_fd()).into(), reader.into()))
}

/// The second wall, for this thread and those that it starts. False if the kernel has no Landlock,
/// or one from before Linux 5.19, which would forbid moving a part to another folder.
#[cfg(target_os = "linux")]
pub fn to_its_folder(library: &Path, folder: &Path) -> anyhow::Result<bool> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
    };
    /// Of other processes, Landlock leaves in `/proc` only what every user can see.
    const SYSTEM: &str = "/proc /sys /dev/random /dev/urandom /lib /lib64 /usr/lib /usr/lib64 \
        /usr/share/zoneinfo /usr/share/ca-certificates /etc/ssl/certs /etc/pki/ca-trust /etc/localtime \
        /etc/ld.so.cache /etc/hosts /etc/host.conf /etc/gai.conf /etc/nsswitch.conf /etc/resolv.conf";
    const SETTINGS: [&str; 4] = ["config.xml", "config.d", "users.xml", "users.d"];

    let readable = (SYSTEM.split_whitespace().map(PathBuf::from))
        .chain(SETTINGS.map(|name| folder.join(name)))
        .chain([library.to_owned()]);
    let mut writable = vec![folder.join("db"), "/dev/null".into()];
    std::fs::create_dir_all(&writable[0])?;
    let disks = std::fs::read_dir(folder.join("disks")).into_iter().flatten().flatten();
    writable.extend(disks.map(|link| link.path()));

    let all = AccessFs::from_all(ABI::V6);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::SoftRequirement)
        .handle_access(AccessFs::Refer)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V6))?;
    // Only settings of the user's own, such as a disk on S3, give it a reason to call out.
    if !folder.join("config.d").exists() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let status = (ruleset.create()?)
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile | AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(writable, all & !AccessFs::Execute))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

#[cfg(not(target_os = "linux"))]
pub fn to_its_folder(_library: &Path, _folder: &Path) -> anyhow::Result<bool> {
    Ok(false)
}
