//! Sends each request to the routes of its project, which know of no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, Uri};
use axum::response::{IntoResponse, Response};
use spanwarden_runtime::caller::Caller;
use spanwarden_runtime::project::Project;
use tower::ServiceExt;

use crate::access::{Access, Identity, presented};

/// The console sends it with every change. A page of another site cannot.
const PROJECT_HEADER: HeaderName = HeaderName::from_static("spanwarden-project");

struct Switch {
    access: Arc<Access>,
    routers: BTreeMap<Project, Router>,
}

/// `routers` must have the default project's, which also turns away the requests for no project.
pub fn by_project(access: Arc<Access>, routers: BTreeMap<Project, Router>) -> Router {
    Router::new().fallback(dispatch).with_state(Arc::new(Switch { access, routers }))
}

async fn dispatch(State(switch): State<Arc<Switch>>, mut request: Request) -> Response {
    let mut identity = switch.access.identify(request.headers()).await;
    let in_header = request.headers().get(PROJECT_HEADER);
    let in_header = in_header.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned());
    if identity.is_signed_in && !request.method().is_safe() && in_header.is_none() {
        identity = Identity::default();
    }
    let is_unknown = identity.grants.is_empty() && presented(request.headers()).is_some();
    let project = match take_prefix(request.uri_mut()).or(in_header) {
        Some(name) => name.parse().ok(),
        // A token that has ended may have been any project's, so it must not fall into an open one.
        None if is_unknown && switch.routers.len() > 1 => None,
        None => Some(identity.home()),
    };
    let admitted = project.and_then(|project| {
        let caller = Some(switch.access.caller(&identity, &project));
        Some((switch.routers.get(&project)?, caller.filter(|it| !it.roles.is_empty())?))
    });
    // So a project that is somebody else's cannot be told from one that does not exist.
    let outside = || (&switch.routers[&Project::default()], Caller::default());
    let (router, caller) = admitted.unwrap_or_else(outside);
    request.extensions_mut().insert(caller);
    request.extensions_mut().insert(identity);
    router.clone().oneshot(request).await.into_response()
}

/// Removes `/p/NAME` from the path, and returns the name.
fn take_prefix(uri: &mut Uri) -> Option<String> {
    let rest = uri.path().strip_prefix("/p/")?;
    let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let (name, mut parts) = (name.to_owned(), uri.clone().into_parts());
    parts.path_and_query = Some(format!("/{path}{query}").parse().ok()?);
    *uri = Uri::from_parts(parts).ok()?;
    Some(name)
}
