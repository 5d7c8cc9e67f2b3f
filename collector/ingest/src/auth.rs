//! Who may ingest, read and operate.

use std::path::{Path, PathBuf};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use spanwarden_runtime::data_dir;
use spanwarden_runtime::secret::Secret;
use subtle::ConstantTimeEq;

const OPERATOR_FILE: &str = "operator-token.sha256";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Agents: exports, the gate and `flush`.
    Ingest,
    Read,
    /// Decisions, erasure and other changes. Its token is needed on loopback too, and also reads.
    Operate,
}

/// The `auth` section of the config.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub ingest_token: Option<Secret>,
    pub read_token: Option<Secret>,
    pub operate_token_sha256: Option<String>,
}

/// Tokens are held and compared as hashes, so that neither length nor content shows in timing.
pub struct Auth {
    ingest: Option<String>,
    read: Option<String>,
    operate: Option<String>,
    /// Read at each use, so that `spanwarden token` needs no restart.
    operator_file: PathBuf,
}

fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// Makes an operator token, which replaces the last one. Only its hash is kept.
pub fn new_operator_token(data_dir: &Path) -> anyhow::Result<String> {
    let token = format!("swop_{}", &data_dir::random_secret()?[..40]);
    data_dir::write(&data_dir.join(OPERATOR_FILE), hash(&token).as_bytes())?;
    Ok(token)
}

impl Auth {
    pub fn new(settings: &Settings, data_dir: &Path) -> Self {
        let hashed = |token: &Option<Secret>| token.as_ref().map(|token| hash(token.expose()));
        Self {
            ingest: hashed(&settings.ingest_token),
            read: hashed(&settings.read_token),
            operate: settings.operate_token_sha256.as_deref().map(str::to_ascii_lowercase),
            operator_file: data_dir.join(OPERATOR_FILE),
        }
    }

    pub fn has_operator(&self) -> bool {
        self.operator().is_some()
    }

    pub fn reading_needs_token(&self) -> bool {
        self.read.is_some()
    }

    fn operator(&self) -> Option<String> {
        self.operate.clone().or_else(|| std::fs::read_to_string(&self.operator_file).ok())
    }

    pub fn allows(&self, role: Role, headers: &HeaderMap) -> bool {
        let matches = |wanted: &str| {
            presented(headers)
                .is_some_and(|token| hash(&token).as_bytes().ct_eq(wanted.as_bytes()).into())
        };
        let is_operator = || self.operator().is_some_and(|wanted| matches(&wanted));
        match role {
            Role::Ingest => self.ingest.as_deref().is_none_or(matches) || is_operator(),
            Role::Read => self.read.as_deref().is_none_or(matches) || is_operator(),
            Role::Operate => is_operator(),
        }
    }
}

/// A bearer token, or the password of basic authentication, which is all that Langfuse's SDKs send.
fn presented(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return pair.split_once(':').map(|(_, password)| password.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().to_owned())
}
