//! Named tokens, and the files in the data folder that hold the hashes of those made by commands.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spanwarden_core::detect::tuning::expiry;
use spanwarden_core::model::Time;
use spanwarden_runtime::caller::Role;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;

use super::Grant;

pub(super) const OPERATOR_FILE: &str = "operator-token.sha256";
pub(super) const FILE: &str = "tokens.json";
pub const WITHOUT_FILE: &str = "the tokens that commands made cannot be read from tokens.json; \
    without that file they end, and a role that only they guarded needs no token on loopback";
const FORMAT: u32 = 1;
const MAX_NAME_BYTES: usize = 200;
/// The log of decisions has these for what no person decided.
const TAKEN_NAMES: [&str; 4] = ["gate", "timeout", "erase", "operator"];

pub fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

pub(super) fn is_hash(text: &str) -> bool {
    hex::decode(text).is_ok_and(|hash| hash.len() == 32)
}

pub fn new_secret(prefix: &str) -> anyhow::Result<String> {
    Ok(format!("{prefix}_{}", &data_dir::random_secret()?[..40]))
}

/// Makes the operator token that has no name, which replaces the last one.
pub fn new_operator_token(data_dir: &Path) -> anyhow::Result<String> {
    let token = new_secret("swop")?;
    data_dir::write(&data_dir.join(OPERATOR_FILE), hash(&token).as_bytes())?;
    Ok(token)
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.trim() == name
        && !name.contains(char::is_control)
        && !TAKEN_NAMES.contains(&name.to_lowercase().as_str())
}

/// One person's tokens may share their name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub projects: Option<Vec<Project>>,
    pub sha256: String,
    /// A date, which counts to its end in UTC, or a time.
    pub expires: Option<String>,
}

impl Token {
    pub fn grant(&self) -> Grant {
        Grant::new(self.role, self.projects.clone())
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.as_deref().is_some_and(|text| !expiry::parse(text).is_ok_and(|end| now < end))
    }

    /// It starts with the key at fault.
    pub fn problem(&self) -> Option<String> {
        let projects = self.projects.as_ref().map_or(1, Vec::len);
        if !is_name(&self.name) {
            let taken = TAKEN_NAMES.join(", ");
            Some(format!(
                "name: expected a line of up to {MAX_NAME_BYTES} bytes, other than {taken}"
            ))
        } else if !is_hash(&self.sha256) {
            Some("sha256: expected the token's SHA-256 as 64 hex digits, not the token".into())
        } else if projects == 0 {
            Some("projects: is empty; leave it out for all".into())
        } else if projects > 1 && self.role == Role::Ingest {
            Some("projects: an ingest token has one project".into())
        } else {
            expiry::parse(self.expires.as_deref()?).err().map(|why| why.replace('`', ""))
        }
    }
}

/// Who did something with a command, by their account on the machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deed {
    pub by: String,
    pub time: Time,
}

/// It stays when it is revoked, so that its role does not become anybody's again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    pub token: Token,
    pub created: Deed,
    pub revoked: Option<Deed>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u32,
    tokens: Vec<Issued>,
}

pub fn issued(data_dir: &Path) -> anyhow::Result<Vec<Issued>> {
    let path = data_dir.join(FILE);
    let read = data_dir::read_json::<Contents>(&path).context(WITHOUT_FILE)?;
    let Some(contents) = read else { return Ok(Vec::new()) };
    ensure!(contents.format <= FORMAT, "{} is from a newer Spanwarden", path.display());
    Ok(contents.tokens)
}

/// One command at a time, so that none undoes another's revocation.
pub fn change<T>(
    data_dir: &Path,
    edit: impl FnOnce(&mut Vec<Issued>) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let folder = File::open(data_dir)?;
    folder.lock()?;
    let mut tokens = issued(data_dir)?;
    let outcome = edit(&mut tokens)?;
    let path = data_dir.join(FILE);
    data_dir::write_json(&path, &Contents { format: FORMAT, tokens })?;
    give_to_owner_of(&folder, &path)?;
    Ok(outcome)
}

/// A command that is run with sudo must leave a file that the service's user can read.
fn give_to_owner_of(folder: &File, path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, chown};
    chown(path, Some(folder.metadata()?.uid()), None)
}
