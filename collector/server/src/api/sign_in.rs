//! Signing in and out, and what the console knows of its user.

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{CACHE_CONTROL, SET_COOKIE};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, head};
use spanwarden_runtime::caller::{Caller, Role};
use spanwarden_runtime::clock;
use spanwarden_runtime::project::Project;
use spanwarden_services::audit::AuditEntry;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::access::Identity;
use crate::access::sessions::CALLBACK_PATH;
use crate::collector::{Collector, Shared};

/// With the rest of an attempt, it must fit in a cookie.
const MAX_NEXT_BYTES: usize = 2000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(me)).routes(routes!(sign_out))
}

/// A browser comes to these by navigating, so they answer with redirects.
pub fn pages() -> Router<Shared> {
    Router::new().route("/auth/sign-in", get(sign_in)).route(CALLBACK_PATH, get(callback))
}

#[derive(Serialize, ToSchema)]
struct Me {
    /// A named token's or a signed-in person's.
    name: Option<String>,
    /// That of this request. Null if the caller may do nothing there.
    project: Option<Project>,
    can_operate: bool,
    /// All that the caller may read.
    projects: Vec<Project>,
    signed_in: bool,
    /// Whether `auth.oidc` is set.
    can_sign_in: bool,
}

/// Who the caller is, and what they may do.
#[utoipa::path(get, path = "/api/v1/me", security(()), responses((status = OK, body = Me)))]
async fn me(
    State(collector): State<Shared>,
    Extension(identity): Extension<Identity>,
    Extension(caller): Extension<Caller>,
) -> Json<Me> {
    let access = &collector.access;
    let is_readable = |project: &&Project| access.caller(&identity, project).may(Role::Read);
    Json(Me {
        project: (!caller.roles.is_empty()).then(|| collector.store.project().clone()),
        can_operate: caller.may(Role::Operate),
        projects: collector.audits.keys().filter(is_readable).cloned().collect(),
        signed_in: identity.is_signed_in,
        can_sign_in: access.oidc().is_some(),
        name: identity.name,
    })
}

/// Ends the session of the request's cookie.
#[utoipa::path(post, path = "/api/v1/sign-out", security(()), responses((status = OK)))]
async fn sign_out(
    State(collector): State<Shared>,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let cookie = identity.is_signed_in.then(|| {
        record(&collector, &identity, "sign-out");
        (SET_COOKIE, collector.access.sessions.end(&headers))
    });
    (AppendHeaders(cookie), Json(serde_json::json!({})))
}

/// In the log of each project that the person has.
fn record(collector: &Collector, identity: &Identity, action: &str) {
    let entry = AuditEntry {
        id: SpanId(fastrand::u64(..)),
        time: clock::now(),
        actor: identity.name.clone().unwrap_or_default(),
        verified: true,
        action: action.to_owned(),
        ..AuditEntry::default()
    };
    for (_, audit) in collector.audits.iter().filter(|it| !identity.roles_in(it.0).is_empty()) {
        audit.record(entry.clone());
    }
}

#[derive(Deserialize)]
struct Wish {
    #[serde(default)]
    next: String,
    /// For somebody who wants another account than the one that the provider remembers.
    #[serde(default)]
    afresh: bool,
}

async fn sign_in(State(collector): State<Shared>, Query(wish): Query<Wish>) -> Response {
    let Some(settings) = collector.access.oidc() else { return Redirect::to("/").into_response() };
    let next = own_page(&wish.next);
    match collector.access.sessions.begin(&settings, next.to_owned(), wish.afresh).await {
        Ok((url, cookie)) => redirect(&url, vec![cookie]),
        Err(failure) => failed(&failure.to_string(), next, Vec::new()),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    state: String,
    code: String,
    error: Option<String>,
}

async fn callback(
    State(collector): State<Shared>,
    Query(answer): Query<Answer>,
    headers: HeaderMap,
) -> Response {
    let Some(settings) = collector.access.oidc() else { return Redirect::to("/").into_response() };
    let sessions = &collector.access.sessions;
    let (spent, destination) = (sessions.spent_attempt(), sessions.destination(&headers));
    let next = own_page(&destination);
    if let Some(error) = answer.error {
        return failed(&format!("the provider says: {}", head(&error, 60)), next, vec![spent]);
    }
    match sessions.finish(&settings, &headers, &answer.state, answer.code).await {
        Ok(signed_in) => {
            record(&collector, &signed_in.identity, "sign-in");
            redirect(next, vec![spent, signed_in.cookie])
        }
        Err(failure) => failed(&failure.to_string(), next, vec![spent]),
    }
}

/// A link to the sign-in must not lead on to another site.
fn own_page(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_own = path.starts_with('/') && !path.starts_with("//") && path.len() <= MAX_NEXT_BYTES;
    if is_plain && is_own { path } else { "/" }
}

fn redirect(to: &str, cookies: Vec<String>) -> Response {
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (SET_COOKIE, cookie)));
    (cookies, [(CACHE_CONTROL, "no-store")], Redirect::to(to)).into_response()
}

/// The console shows why.
fn failed(why: &str, next: &str, cookies: Vec<String>) -> Response {
    tracing::info!("a sign-in failed: {why:?}");
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("failed", head(why, 500)), ("next", next)])
        .finish();
    redirect(&format!("/sign-in?{query}"), cookies)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_in_leads_only_to_our_own_pages() {
        assert_eq!(super::own_page("/p/pay/runs?flag=any"), "/p/pay/runs?flag=any");
        for next in ["", "https://a.test", "//a.test", "/\\a.test", "/\t/a.test", "/a\r\nb: c"] {
            assert_eq!(super::own_page(next), "/", "{next:?}");
        }
    }
}
