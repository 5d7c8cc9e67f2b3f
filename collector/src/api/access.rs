//! Who may call the API.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use spanwarden_ingest::auth::Role;
use url::{Host, Url};

use super::{ApiError, ApiResult};
use crate::collector::Shared;

macro_rules! role_extractor {
    ($name:ident, $role:expr, $token:literal) => {
        pub struct $name;

        impl FromRequestParts<Shared> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, collector: &Shared) -> ApiResult<Self> {
                if collector.auth.allows($role, &parts.headers) {
                    return Ok(Self);
                }
                Err(ApiError::new(StatusCode::UNAUTHORIZED, concat!("this needs ", $token)))
            }
        }
    };
}

role_extractor!(CanIngest, Role::Ingest, "the ingest token (auth.ingest_token)");
role_extractor!(CanRead, Role::Read, "the read token (auth.read_token)");
role_extractor!(CanOperate, Role::Operate, "the operator token; `spanwarden token` makes one");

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
    if let Some(authority) = authority.filter(|_| !collector.auth.reading_needs_token()) {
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
