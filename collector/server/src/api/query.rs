//! Refuses query parameters that a route does not have: a misspelt filter would match everything.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::{OpenApi, RefOr};

use super::{ApiError, ApiResult};

/// The names that each route takes.
#[derive(Clone)]
pub struct Known(Arc<HashMap<(Method, String), Vec<String>>>);

impl Known {
    /// Probes, scrapes and the console's pages are outside `/api/`, and may carry anything.
    pub fn of(document: &OpenApi) -> Self {
        let mut routes = HashMap::new();
        for (path, it) in document.paths.paths.iter().filter(|it| it.0.starts_with("/api/")) {
            for (method, operation) in [
                (Method::GET, &it.get),
                (Method::POST, &it.post),
                (Method::PUT, &it.put),
                (Method::PATCH, &it.patch),
                (Method::DELETE, &it.delete),
            ] {
                routes.extend(operation.as_ref().map(|it| ((method, path.clone()), names(it))));
            }
        }
        Self(Arc::new(routes))
    }
}

fn names(operation: &Operation) -> Vec<String> {
    let parameters = operation.parameters.iter().flatten();
    let names = parameters.filter_map(|parameter| match parameter {
        RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.clone()),
        _ => None,
    });
    names.collect()
}

pub async fn refuse_unknown(
    State(Known(routes)): State<Known>,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    if let Some(query) = request.uri().query()
        && let Some(known) = routes.get(&(request.method().clone(), path.as_str().to_owned()))
    {
        for (name, _) in url::form_urlencoded::parse(query.as_bytes()) {
            check(&name, known).map_err(ApiError::bad_request)?;
        }
    }
    Ok(next.run(request).await)
}

pub fn check(name: &str, known: &[String]) -> Result<(), String> {
    if known.iter().any(|it| it == name) {
        return Ok(());
    }
    let choices = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(format!("unknown parameter {name:?}; this route takes {choices}"))
}
