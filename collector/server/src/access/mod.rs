//! Who a request is from: a token's holder, a person who has signed in, or nobody.

mod identity;
pub mod oidc;
pub mod sessions;
mod settings;
pub mod tokens;

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use spanwarden_runtime::caller::{Caller, Role};
use spanwarden_runtime::clock;
use spanwarden_runtime::project::Project;
use tokio::sync::watch;

pub use identity::{Grant, Identity};
pub use settings::Settings;

use sessions::Sessions;
use tokens::{Issued, hash};

/// The tokens' file as it was last read, and what it holds. `None` if it is damaged.
type Read = (Vec<u8>, Option<Arc<[Issued]>>);

/// Only hashes are compared, so the time that it takes tells nothing of a token. The files are
/// read at each use, so a command's change needs no restart.
pub struct Access {
    settings: watch::Receiver<Settings>,
    data_dir: PathBuf,
    issued: Mutex<Option<Read>>,
    /// The roles that can be asked for from the network, which always takes a token.
    exposed: Vec<Role>,
    /// The demo's way in.
    pub own_token: String,
    pub sessions: Sessions,
}

impl Access {
    pub fn new(
        settings: watch::Receiver<Settings>,
        data_dir: &Path,
        exposed: Vec<Role>,
        public_url: &str,
    ) -> anyhow::Result<Self> {
        tokens::issued(data_dir)?;
        Ok(Self {
            settings,
            data_dir: data_dir.to_owned(),
            issued: Mutex::default(),
            exposed,
            own_token: tokens::new_secret("sw")?,
            sessions: Sessions::new(public_url),
        })
    }

    pub fn oidc(&self) -> Option<oidc::Settings> {
        self.settings.borrow().oidc.clone()
    }

    /// Those that commands have made. `None` if their file cannot be read.
    pub fn issued(&self) -> Option<Arc<[Issued]>> {
        let bytes = match fs::read(self.data_dir.join(tokens::FILE)) {
            Err(error) if error.kind() == NotFound => return Some(Arc::default()),
            read => read.unwrap_or_default(),
        };
        let mut last = self.issued.lock();
        if last.as_ref().is_none_or(|(known, _)| *known != bytes) {
            let complain = |error: &anyhow::Error| tracing::error!("{error:#}");
            let issued = tokens::issued(&self.data_dir).inspect_err(complain).ok();
            *last = Some((bytes, issued.map(Into::into)));
        }
        last.as_ref()?.1.clone()
    }

    fn operator_hash(&self) -> Option<String> {
        let in_file = || fs::read_to_string(self.data_dir.join(tokens::OPERATOR_FILE)).ok();
        self.settings.borrow().operate_token_sha256.is_none().then(in_file).flatten()
    }

    pub fn has_operator(&self) -> bool {
        let is_in_config = self.settings.borrow().operate_token_sha256.is_some();
        is_in_config || self.operator_hash().is_some() || self.has_named_operator()
    }

    pub fn has_named_operator(&self) -> bool {
        let issued = self.issued().unwrap_or_default();
        let settings = self.settings.borrow();
        let mut named = settings.tokens.iter().chain(issued.iter().map(|it| &it.token));
        settings.oidc.is_some() || named.any(|token| token.role == Role::Operate)
    }

    /// Whether anybody has the role in the default project.
    pub fn is_open(&self, role: Role) -> bool {
        !self.open_among(vec![role]).is_empty()
    }

    /// The tokens' file is read only if the config leaves one of the roles open.
    fn open_among(&self, mut roles: Vec<Role>) -> Vec<Role> {
        roles.retain(|role| !self.exposed.contains(role) && !self.settings.borrow().guards(*role));
        if !roles.is_empty() {
            let Some(issued) = self.issued() else { return Vec::new() };
            roles.retain(|role| issued.iter().all(|it| it.token.role != *role));
        }
        roles
    }

    /// A request with a token is its holder's, whatever cookie it has.
    pub async fn identify(&self, headers: &HeaderMap) -> Identity {
        match (presented(headers), self.oidc()) {
            (Some(token), _) => self.holder_of(&hash(&token)),
            (None, Some(oidc)) => self.sessions.identify(&oidc, headers).await.unwrap_or_default(),
            (None, None) => Identity::default(),
        }
    }

    fn holder_of(&self, sha256: &str) -> Identity {
        let issued = self.issued().unwrap_or_default();
        let settings = self.settings.borrow();
        let unrevoked = issued.iter().filter(|it| it.revoked.is_none()).map(|it| &it.token);
        let mut named = settings.tokens.iter().chain(unrevoked);
        if let Some(token) = named.find(|token| token.sha256.eq_ignore_ascii_case(sha256)) {
            if token.has_expired(clock::now()) {
                return Identity::default();
            }
            let (name, grants) = (Some(token.name.clone()), vec![token.grant()]);
            return Identity { name, grants, is_signed_in: false };
        }
        let mut nameless = settings.nameless();
        // `operator_hash` borrows them too, and a reload may be waiting between the two.
        drop(settings);
        nameless.push((Role::Ingest, hash(&self.own_token)));
        nameless.extend(self.operator_hash().map(|hash| (Role::Operate, hash)));
        let held = nameless.into_iter().filter(|(_, hash)| hash == sha256);
        let grants = held.map(|(role, _)| Grant::new(role, None)).collect();
        Identity { grants, ..Identity::default() }
    }

    pub fn caller(&self, identity: &Identity, project: &Project) -> Caller {
        let mut roles = identity.roles_in(project);
        let name = identity.name.clone().filter(|_| !roles.is_empty());
        if project.is_default() {
            roles.extend(self.open_among(Role::ALL.into()));
        }
        Caller { name, roles }
    }
}

/// A bearer token, or the password of basic authentication, which is all that Langfuse's SDKs send.
pub fn presented(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return pair.split_once(':').map(|(_, password)| password.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().to_owned())
}
