//! Talks to an OpenID Connect provider: the code flow with PKCE, and later checks of a person's groups.

use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata,
    CoreTokenResponse,
};
use openidconnect::{
    AccessToken, AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce,
    NonceVerifier, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RefreshToken, RequestTokenError, Scope, SubjectIdentifier, TokenResponse, UserInfoClaims,
    UserInfoError,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use spanwarden_runtime::caller::Role;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::secret::Secret;
use spanwarden_runtime::{clock, outbound};

use super::{Grant, tokens};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// `auth.oidc` in the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    issuer: String,
    client_id: String,
    client_secret: Option<Secret>,
    /// Asked for beside `openid`.
    scopes: Vec<String>,
    name_claim: String,
    groups_claim: String,
    pub groups: Vec<Group>,
    #[serde(with = "humantime_serde")]
    pub session: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    /// How often the provider is asked for a person's groups again.
    #[serde(with = "humantime_serde")]
    pub recheck: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    name: String,
    role: Role,
    pub projects: Option<Vec<Project>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            client_id: String::new(),
            client_secret: None,
            scopes: vec!["email".into(), "profile".into()],
            name_claim: "email".into(),
            groups_claim: "groups".into(),
            groups: Vec::new(),
            session: Duration::from_hours(8),
            idle_timeout: Duration::from_mins(30),
            recheck: Duration::from_mins(1),
        }
    }
}

impl Settings {
    /// It starts with the key at fault.
    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_private = self.issuer.starts_with("https://")
            || self.issuer.starts_with("http://") && outbound::is_on_this_machine(&self.issuer);
        if !is_private || IssuerUrl::new(self.issuer.clone()).is_err() {
            Some("issuer: expected an https address, or an http one on loopback")
        } else if self.client_id.is_empty() {
            Some("client_id: is needed")
        } else if self.groups.is_empty() {
            Some("groups: name at least one, or nobody can sign in")
        } else if self.groups.iter().any(|group| group.role == Role::Ingest) {
            Some("groups: a role is read or operate")
        } else if self.groups.iter().any(|it| it.projects.as_ref().is_some_and(Vec::is_empty)) {
            Some("groups: `projects` is empty; leave it out for all")
        } else if self.session.is_zero() || self.idle_timeout.is_zero() {
            Some("session and idle_timeout: must be above zero")
        } else {
            None
        }
    }

    pub(super) fn grants(&self, person: &Person) -> Vec<Grant> {
        let theirs = self.groups.iter().filter(|group| person.groups.contains(&group.name));
        theirs.map(|group| Grant::new(group.role, group.projects.clone())).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It may go well later.
    #[error("the sign-in provider cannot be used: {0:#}")]
    Away(anyhow::Error),
    #[error("{0:#}")]
    Refused(anyhow::Error),
}

/// What the provider has said of somebody, and the means to ask it again.
pub struct Person {
    pub name: String,
    pub(super) groups: Vec<String>,
    subject: SubjectIdentifier,
    /// Those of the last ID token.
    claims: Map<String, Value>,
    access: AccessToken,
    refresh: Option<RefreshToken>,
}

/// What ties the provider's answer to the browser that asked.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// It is looked up for each use, so new keys and a provider that was away need no restart.
pub struct Provider<'a> {
    client: Client,
    settings: &'a Settings,
}

/// A server's error is no answer, so it counts as one of the network.
async fn send(request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let client = outbound::client_for(&request.uri().to_string())?;
    let mut request = reqwest::Request::try_from(request)?;
    *request.timeout_mut() = Some(CALL_TIMEOUT);
    let reply = client.execute(request).await?;
    if reply.status().is_server_error() || reply.status() == reqwest::StatusCode::TOO_MANY_REQUESTS
    {
        reply.error_for_status_ref()?;
    }
    let (status, headers) = (reply.status(), reply.headers().clone());
    let mut response = HttpResponse::new(reply.bytes().await?.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

fn away(error: impl Into<anyhow::Error>) -> Failure {
    Failure::Away(error.into())
}

fn refused(error: impl Into<anyhow::Error>) -> Failure {
    Failure::Refused(error.into())
}

fn of_token_request<E>(error: RequestTokenError<reqwest::Error, E>) -> Failure
where
    E: openidconnect::ErrorResponse + Send + Sync + 'static,
{
    match error {
        RequestTokenError::ServerResponse(why) => refused(anyhow!("the provider says: {why}")),
        other => away(other),
    }
}

impl<'a> Provider<'a> {
    pub async fn find(settings: &'a Settings, callback: &str) -> Result<Self, Failure> {
        let issuer = IssuerUrl::new(settings.issuer.clone()).map_err(away)?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &send).await.map_err(away)?;
        let id = ClientId::new(settings.client_id.clone());
        let secret =
            settings.client_secret.as_ref().map(|it| ClientSecret::new(it.expose().into()));
        let client = CoreClient::from_provider_metadata(metadata, id, secret)
            .set_redirect_uri(RedirectUrl::new(callback.to_owned()).map_err(away)?);
        Ok(Self { client, settings })
    }

    /// Where to send the browser. `afresh` has the provider ask who it is, even if it knows.
    pub fn begin(&self, afresh: bool) -> (url::Url, Attempt) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let request = (self.client.authorize_url(flow, CsrfToken::new_random, Nonce::new_random))
            .add_scopes(self.settings.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge);
        let request = if afresh { request.add_prompt(CoreAuthPrompt::Login) } else { request };
        let (url, state, nonce) = request.url();
        (url, Attempt { state: state.into_secret(), nonce, verifier })
    }

    pub async fn finish(&self, attempt: Attempt, code: String) -> Result<Person, Failure> {
        let request = self.client.exchange_code(AuthorizationCode::new(code)).map_err(away)?;
        let reply = request.set_pkce_verifier(attempt.verifier).request_async(&send).await;
        let reply = reply.map_err(of_token_request)?;
        let verified = self.verify(&reply, &attempt.nonce).map_err(refused)?;
        let (subject, claims) =
            verified.context("the provider gave no ID token").map_err(refused)?;
        let (access, refresh) = (reply.access_token().clone(), reply.refresh_token().cloned());
        let (name, groups) = Default::default();
        let mut person = Person { name, groups, subject, claims, access, refresh };
        self.describe(&mut person, false).await?;
        Ok(person)
    }

    /// Asks for the person's groups again. Without a refresh token, that works for as long as the
    /// access token does.
    pub async fn recheck(&self, person: &mut Person) -> Result<(), Failure> {
        let Some(refresh) = &person.refresh else { return self.describe(person, true).await };
        let request = self.client.exchange_refresh_token(refresh).map_err(away)?;
        let reply = request.request_async(&send).await.map_err(of_token_request)?;
        person.access = reply.access_token().clone();
        person.refresh = reply.refresh_token().cloned().or(person.refresh.take());
        // A refreshed ID token need not have a nonce.
        match self.verify(&reply, |_: Option<&Nonce>| Ok(())).map_err(refused)? {
            Some((subject, _)) if subject != person.subject => {
                Err(refused(anyhow!("the provider named somebody else")))
            }
            Some((_, claims)) => {
                person.claims = claims;
                self.describe(person, false).await
            }
            None => self.describe(person, true).await,
        }
    }

    /// The subject and all the claims of the reply's ID token, if it has one.
    fn verify(
        &self,
        reply: &CoreTokenResponse,
        nonce: impl NonceVerifier,
    ) -> anyhow::Result<Option<(SubjectIdentifier, Map<String, Value>)>> {
        let Some(token) = reply.id_token() else { return Ok(None) };
        let subject = token.claims(&self.client.id_token_verifier(), nonce)?.subject().clone();
        // The library keeps only the standard claims of what it has just verified.
        let text = token.to_string();
        let payload = BASE64_URL_SAFE_NO_PAD.decode(text.split('.').nth(1).unwrap_or_default())?;
        Ok(Some((subject, serde_json::from_slice(&payload)?)))
    }

    /// Sets the name and the groups. Some providers have them in the ID token, and others at
    /// their user info endpoint, which is asked if the token lacks one or `is_old`.
    async fn describe(&self, person: &mut Person, is_old: bool) -> Result<(), Failure> {
        let Settings { name_claim, groups_claim, .. } = self.settings;
        let mut claims = person.claims.clone();
        let is_whole = claims.contains_key(name_claim) && claims.contains_key(groups_claim);
        if (is_old || !is_whole) && self.client.user_info_url().is_some() {
            let latest = self.user_info(person).await?;
            if latest.contains_key(groups_claim) {
                // So that it does not come back when the provider leaves out an empty list.
                person.claims.remove(groups_claim);
            }
            claims.extend(latest);
        }
        let end = person.claims.get("exp").and_then(Value::as_f64).unwrap_or_default();
        let has_expired = end * 1e9 < clock::now().0 as f64;
        if is_old && has_expired && person.claims.contains_key(groups_claim) {
            return Err(refused(anyhow!("the groups are known only from an expired ID token")));
        }
        let is_false = |value: &Value| *value == false || *value == "false";
        if name_claim == "email" && claims.get("email_verified").is_some_and(is_false) {
            return Err(refused(anyhow!("the provider has not verified this e-mail address")));
        }
        let name = claims.get(name_claim).and_then(Value::as_str).filter(|it| tokens::is_name(it));
        let unnamed = || refused(anyhow!("the provider gave no usable `{name_claim}` claim"));
        name.ok_or_else(unnamed)?.clone_into(&mut person.name);
        let groups = claims.get(groups_claim).unwrap_or(&Value::Null);
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        person.groups = groups.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        Ok(())
    }

    async fn user_info(&self, person: &Person) -> Result<Map<String, Value>, Failure> {
        let request = self.client.user_info(person.access.clone(), Some(person.subject.clone()));
        let reply = request.map_err(away)?.request_async(&send).await;
        let claims: UserInfoClaims<OtherClaims, CoreGenderClaim> = match reply {
            Err(UserInfoError::Request(error)) => return Err(away(error)),
            reply => reply.map_err(refused)?,
        };
        serde_json::to_value(claims).and_then(serde_json::from_value).map_err(refused)
    }
}
