//! Who may call the API.

use std::time::Duration;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use spanwarden_runtime::caller::{Caller, Role};
use url::{Host, Url};

use super::audit::Draft;
use super::{ApiError, ApiResult};
use crate::access::sessions::UNATTENDED;
use crate::collector::Shared;

/// How soon a stream ends once its token or its session has.
const RECHECK: Duration = Duration::from_secs(2);

fn admit(parts: &Parts, role: Role) -> ApiResult<Option<String>> {
    let why = match parts.extensions.get::<Caller>() {
        Some(caller) if caller.may(role) => return Ok(caller.name.clone()),
        Some(Caller { name: Some(name), .. }) => {
            format!("this needs the role {}, which {name} lacks in this project", role.as_str())
        }
        _ => format!("this needs {}", token_for(role)),
    };
    Err(ApiError::new(StatusCode::UNAUTHORIZED, why))
}

pub fn token_for(role: Role) -> String {
    let nameless = match role {
        Role::Ingest => "the ingest token (auth.ingest_token)",
        Role::Read => "the read token (auth.read_token)",
        Role::Operate => "the operator token, which `spanwarden token` makes anew",
    };
    format!("{nameless}, or a named one for this project that has not expired or been revoked")
}

pub struct CanRead;

impl FromRequestParts<Shared> for CanRead {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> ApiResult<Self> {
        admit(parts, Role::Read).map(|_| Self)
    }
}

pub struct CanIngest {
    pub name: Option<String>,
}

impl FromRequestParts<Shared> for CanIngest {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> ApiResult<Self> {
        admit(parts, Role::Ingest).map(|name| Self { name })
    }
}

/// A request for which this is granted goes into the audit log.
pub struct CanOperate {
    /// Of a named token or a signed-in person.
    pub name: Option<String>,
    pub audit: Draft,
    /// Some operators have names, so one that is only typed could be taken for theirs.
    has_peers: bool,
}

impl CanOperate {
    /// Who acts. The name that a request gives counts only where no operator has one.
    pub fn or(&self, given: Option<String>) -> Option<String> {
        self.name.clone().or_else(|| self.has_peers.then(|| "operator".into())).or(given)
    }
}

impl FromRequestParts<Shared> for CanOperate {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, collector: &Shared) -> ApiResult<Self> {
        let name = admit(parts, Role::Operate)?;
        let audit = parts.extensions.get::<Draft>().cloned().unwrap_or_default();
        audit.begin(name.as_deref());
        Ok(Self { name, audit, has_peers: collector.access.has_named_operator() })
    }
}

/// Ends once the sender of these headers may no longer read. It is for replies that take long.
pub async fn right_is_lost(collector: Shared, mut headers: HeaderMap) {
    headers.insert(UNATTENDED, HeaderValue::from_static("1"));
    let (access, project) = (&collector.access, collector.store.project());
    while access.caller(&access.identify(&headers).await, project).may(Role::Read) {
        tokio::time::sleep(RECHECK).await;
    }
}

/// Without a token, all that guards the API is being on loopback, where a web page can reach it
/// too: by a request across origins, or by pointing its own name at 127.0.0.1.
pub async fn keep_out_other_origins(
    State(collector): State<Shared>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    check_origin(&collector, &request)?;
    let mut response = next.run(request).await;
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn check_origin(collector: &Shared, request: &Request) -> ApiResult<()> {
    let header = |name| {
        request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default())
    };
    let authority = header(HOST).or_else(|| request.uri().authority().map(|it| it.as_str()));
    let public = Url::parse(&collector.public_url).ok();

    if let Some(origin) = header(ORIGIN) {
        let is_own = origin.split_once("://").map(|(_, rest)| rest) == authority;
        if !is_own && public.as_ref().is_none_or(|url| url.origin().ascii_serialization() != origin)
        {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "pages of another origin may not call this API",
            ));
        }
    }
    if let Some(authority) = authority.filter(|_| collector.access.is_open(Role::Read)) {
        let asked = Url::parse(&format!("http://{authority}")).ok();
        let is_ours = asked.as_ref().and_then(Url::host).is_some_and(|host| match host {
            Host::Domain(name) => {
                name == "localhost" || public.as_ref().and_then(Url::host_str) == Some(name)
            }
            Host::Ipv4(_) | Host::Ipv6(_) => true,
        });
        if !is_ours {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "unknown host name; set public_url or auth.read_token",
            ));
        }
    }
    Ok(())
}
