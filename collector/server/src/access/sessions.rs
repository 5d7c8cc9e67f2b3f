//! The sessions of people who have signed in. They are in this collector's memory alone, so a
//! restart ends them, and no file or table holds a provider's tokens.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_runtime::data_dir;

use super::Identity;
use super::oidc::{Attempt, Failure, Person, Provider, Settings};
use super::tokens::hash;

pub const CALLBACK_PATH: &str = "/auth/callback";
/// Marks a request that no person asked for, such as a page's polling. It keeps no session alive.
pub const UNATTENDED: &str = "spanwarden-unattended";
const SESSION: &str = "spanwarden-session";
const ATTEMPT: &str = "spanwarden-sign-in";
const ATTEMPT_LIFE: Duration = Duration::from_mins(10);
const MAX_SESSIONS_OF_ONE: usize = 20;
/// While the provider is away, a session goes on with its last groups for this long, so that an
/// outage there does not keep people from stopping an agent.
const OUTAGE: Duration = Duration::from_hours(1);

/// It waits in the browser's cookie, so nobody can fill the collector's memory with these.
#[derive(Serialize, Deserialize)]
struct Begun {
    attempt: Attempt,
    next: String,
}

struct Session {
    name: String,
    began: Instant,
    used: Instant,
    standing: Arc<tokio::sync::Mutex<Standing>>,
}

struct Standing {
    person: Person,
    asked: Instant,
    confirmed: Instant,
}

impl Session {
    fn is_over(&self, settings: &Settings) -> bool {
        self.began.elapsed() >= settings.session || self.used.elapsed() >= settings.idle_timeout
    }
}

pub struct SignedIn {
    pub identity: Identity,
    pub cookie: String,
}

pub struct Sessions {
    /// By the hash of the cookie's value.
    all: Mutex<HashMap<String, Session>>,
    callback: String,
    is_secure: bool,
}

impl Sessions {
    pub fn new(public_url: &str) -> Self {
        Self {
            all: Mutex::default(),
            callback: format!("{public_url}{CALLBACK_PATH}"),
            is_secure: public_url.starts_with("https://"),
        }
    }

    /// The provider's page, and the cookie to go there with.
    pub async fn begin(
        &self,
        settings: &Settings,
        next: String,
        afresh: bool,
    ) -> Result<(String, String), Failure> {
        let (url, attempt) = Provider::find(settings, &self.callback).await?.begin(afresh);
        let begun = serde_json::to_vec(&Begun { attempt, next }).unwrap_or_default();
        let value = BASE64_URL_SAFE_NO_PAD.encode(begun);
        Ok((url.into(), self.cookie(ATTEMPT, &value, Some(ATTEMPT_LIFE))))
    }

    fn begun(&self, headers: &HeaderMap) -> Option<Begun> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(self.sent(ATTEMPT, headers)?).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// The page that this browser was on its way to when it began to sign in.
    pub fn destination(&self, headers: &HeaderMap) -> String {
        self.begun(headers).map(|begun| begun.next).unwrap_or_default()
    }

    pub async fn finish(
        &self,
        settings: &Settings,
        headers: &HeaderMap,
        state: &str,
        code: String,
    ) -> Result<SignedIn, Failure> {
        let Some(Begun { attempt, .. }) =
            self.begun(headers).filter(|it| hash(&it.attempt.state) == hash(state))
        else {
            let why = "this browser did not begin that sign-in, or began it too long ago";
            return Err(Failure::Refused(anyhow!(why)));
        };
        let person = Provider::find(settings, &self.callback).await?.finish(attempt, code).await?;
        let identity = identity_of(settings, &person).ok_or_else(|| {
            Failure::Refused(anyhow!("{} is in no group that may use Spanwarden", person.name))
        })?;
        self.end(headers);
        let (id, now) = (data_dir::random_secret().map_err(Failure::Away)?, Instant::now());
        let name = person.name.clone();
        let standing = Arc::new(Standing { person, asked: now, confirmed: now }.into());
        let mut all = self.all.lock();
        all.retain(|_, session| !session.is_over(settings));
        let theirs: Vec<_> = all.values().filter(|it| it.name == name).map(|it| it.used).collect();
        if theirs.len() >= MAX_SESSIONS_OF_ONE {
            all.retain(|_, it| it.name != name || Some(&it.used) != theirs.iter().min());
        }
        all.insert(hash(&id), Session { name, began: now, used: now, standing });
        Ok(SignedIn { identity, cookie: self.cookie(SESSION, &id, None) })
    }

    pub async fn identify(&self, settings: &Settings, headers: &HeaderMap) -> Option<Identity> {
        let key = hash(self.sent(SESSION, headers)?);
        let standing = {
            let mut all = self.all.lock();
            let session = all.get_mut(&key).filter(|session| !session.is_over(settings))?;
            if !headers.contains_key(UNATTENDED) {
                session.used = Instant::now();
            }
            session.standing.clone()
        };
        let mut standing = standing.lock_owned().await;
        if standing.asked.elapsed() >= settings.recheck {
            // In a task, since a refresh token may work only once, and the browser may leave.
            let (settings, callback) = (settings.clone(), self.callback.clone());
            let asking = async move {
                standing.recheck(&settings, &callback).await;
                standing
            };
            standing = tokio::spawn(asking).await.ok()?;
        }
        let is_fresh = standing.confirmed.elapsed() < settings.recheck + OUTAGE;
        let identity = identity_of(settings, &standing.person).filter(|_| is_fresh);
        if identity.is_none() {
            self.all.lock().remove(&key);
        }
        identity
    }

    /// Ends the request's session, and returns the cookie that says so.
    pub fn end(&self, headers: &HeaderMap) -> String {
        if let Some(id) = self.sent(SESSION, headers) {
            self.all.lock().remove(&hash(id));
        }
        self.cookie(SESSION, "", Some(Duration::ZERO))
    }

    /// An attempt is good for one answer.
    pub fn spent_attempt(&self) -> String {
        self.cookie(ATTEMPT, "", Some(Duration::ZERO))
    }

    /// With the prefix, no other host and no plain connection can set it.
    fn name(&self, name: &str) -> String {
        if self.is_secure { format!("__Host-{name}") } else { name.to_owned() }
    }

    /// `Lax`, since the provider and links in notifications lead here from other sites.
    fn cookie(&self, name: &str, value: &str, life: Option<Duration>) -> String {
        let secure = if self.is_secure { "; Secure" } else { "" };
        let age = life.map(|life| format!("; Max-Age={}", life.as_secs())).unwrap_or_default();
        format!("{}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{age}", self.name(name))
    }

    fn sent<'a>(&self, name: &str, headers: &'a HeaderMap) -> Option<&'a str> {
        let (name, lines) = (self.name(name), headers.get_all(COOKIE).into_iter());
        // Another program on the same host may have set one that is not ASCII.
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }
}

impl Standing {
    async fn recheck(&mut self, settings: &Settings, callback: &str) {
        let asking =
            async { Provider::find(settings, callback).await?.recheck(&mut self.person).await };
        match asking.await {
            Ok(()) => self.confirmed = Instant::now(),
            Err(Failure::Away(error)) => tracing::warn!("the sign-in provider is away: {error:#}"),
            Err(Failure::Refused(_)) => self.person.groups.clear(),
        }
        self.asked = Instant::now();
    }
}

fn identity_of(settings: &Settings, person: &Person) -> Option<Identity> {
    let grants = Some(settings.grants(person)).filter(|grants| !grants.is_empty())?;
    Some(Identity { name: Some(person.name.clone()), grants, is_signed_in: true })
}
