//! The data folder: private to its user, and used by one collector at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

const STICKY: u32 = 0o1000;
const LOCK: &str = "lock";

pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

/// Where data goes unless a flag or the config says.
pub fn default_path() -> anyhow::Result<PathBuf> {
    let base = dirs::data_local_dir().context("there is no home folder; pass --data-dir")?;
    Ok(base.join("spanwarden"))
}

/// Creates the folder if need be, and closes it to other users.
pub fn make_private(path: &Path) -> anyhow::Result<PathBuf> {
    let make = || {
        fs::create_dir_all(path)?;
        let mode = fs::metadata(path)?.permissions().mode();
        if mode & STICKY != 0 && fs::read_dir(path)?.next().is_some() {
            return Err(io::Error::other("it is shared, as /tmp is; name a folder inside it"));
        }
        if mode & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        }
        path.canonicalize()
    };
    make().with_context(|| {
        format!("cannot use {} as a data folder that only this user reads", path.display())
    })
}

/// Whether a collector has ever started on this folder.
pub fn was_served(path: &Path) -> bool {
    path.join(LOCK).exists()
}

impl DataDir {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let path = make_private(path)?;
        let lock = File::create(path.join(LOCK))
            .with_context(|| format!("cannot write in {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "another collector is using {}; stop it, or give this one its own --data-dir",
                path.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the data folder"),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

/// Replaces a file durably and all at once. Only its owner can read it.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    write(path, &serde_json::to_vec(value)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// `None` if the file does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map(Some).with_context(|| {
            format!(
                "{} is damaged; restore it from a backup, or delete it to start without it",
                path.display()
            )
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The value in the file, which is made and saved the first time.
pub fn keep<T: Serialize + DeserializeOwned>(
    path: &Path,
    make: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    if let Some(kept) = read_json(path)? {
        return Ok(kept);
    }
    let made = make()?;
    write_json(path, &made)?;
    Ok(made)
}

/// 256 random bits as hex.
pub fn random_secret() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow::anyhow!("no source of randomness: {error}"))?;
    Ok(hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_folder_is_not_closed_to_its_other_users() {
        let shared = tempfile::tempdir().unwrap();
        fs::set_permissions(&shared, fs::Permissions::from_mode(0o1777)).unwrap();
        make_private(&shared.path().join("inside")).unwrap();
        assert!(format!("{:#}", make_private(shared.path()).unwrap_err()).contains("it is shared"));
        assert_eq!(fs::metadata(&shared).unwrap().permissions().mode() & 0o7777, 0o1777);
    }
}
