//! The `auth` section of the config.

use std::collections::BTreeSet;

use serde::Deserialize;
use spanwarden_runtime::caller::Role;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::secret::Secret;

use super::oidc;
use super::tokens::{Token, hash, is_hash};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub ingest_token: Option<Secret>,
    pub read_token: Option<Secret>,
    pub operate_token_sha256: Option<String>,
    pub tokens: Vec<Token>,
    pub oidc: Option<oidc::Settings>,
}

impl Settings {
    /// Whether the role has a token or a sign-in of its own, and so is not anybody's.
    pub fn guards(&self, role: Role) -> bool {
        let is_set = match role {
            Role::Ingest => self.ingest_token.is_some(),
            Role::Read => self.read_token.is_some() || self.oidc.is_some(),
            Role::Operate => true,
        };
        is_set || self.tokens.iter().any(|token| token.role == role)
    }

    /// The hashes of the tokens that have no name.
    pub(super) fn nameless(&self) -> Vec<(Role, String)> {
        let hashed = |token: &Option<Secret>| token.as_ref().map(|token| hash(token.expose()));
        let operator = self.operate_token_sha256.as_deref().map(str::to_ascii_lowercase);
        let hashes = [hashed(&self.ingest_token), hashed(&self.read_token), operator];
        Role::ALL.into_iter().zip(hashes).filter_map(|(role, hash)| Some((role, hash?))).collect()
    }

    /// Those that its tokens and groups name.
    pub fn projects(&self) -> impl Iterator<Item = &Project> {
        let groups = self.oidc.iter().flat_map(|oidc| &oidc.groups).map(|group| &group.projects);
        self.tokens.iter().map(|token| &token.projects).chain(groups).flatten().flatten()
    }

    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut plain = [&self.ingest_token, &self.read_token].into_iter().flatten();
        if !plain.all(|token| fits_a_header(token.expose())) {
            problems.push(
                "auth: a token is empty, or has a space at an end or a character outside ASCII"
                    .into(),
            );
        }
        if self.operate_token_sha256.as_deref().is_some_and(|hash| !is_hash(hash)) {
            problems.push(
                "auth.operate_token_sha256: expected the token's SHA-256 as 64 hex digits, not the token".into(),
            );
        }
        let mut hashes: BTreeSet<_> = self.nameless().into_iter().map(|(_, hash)| hash).collect();
        for (index, token) in self.tokens.iter().enumerate() {
            let is_new = hashes.insert(token.sha256.to_ascii_lowercase());
            let repeat = (!is_new).then(|| "sha256: is that of another token too".to_owned());
            let found = token.problem().or(repeat);
            problems.extend(found.map(|problem| format!("auth.tokens[{index}].{problem}")));
        }
        let found = self.oidc.as_ref().and_then(oidc::Settings::problem);
        problems.extend(found.map(|problem| format!("auth.oidc.{problem}")));
        problems
    }
}

/// Any other token could never be presented.
fn fits_a_header(token: &str) -> bool {
    !token.is_empty() && token.trim() == token && token.bytes().all(|it| matches!(it, b' '..=b'~'))
}
