//! The console's files, which build.rs bundles. They hold no data, so they need no token.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::{MethodRouter, get};

use crate::collector::Shared;

/// The script finds the view for each: see console/src/shell/routes.tsx.
const PAGES: [&str; 18] = [
    "/",
    "/runs",
    "/runs/{trace_id}",
    "/conversations",
    "/conversations/{id}",
    "/cost",
    "/judges",
    "/approvals",
    "/approvals/{hold_id}",
    "/alerts",
    "/drift",
    "/patterns",
    "/patterns/{id}",
    "/behaviours",
    "/tuning",
    "/audit",
    "/sign-in",
    "/licences",
];

/// Nothing inline, nothing from elsewhere, no text turned into markup, and no framing, by which
/// another site could steer an operator's click.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    font-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

const PAGE: &[u8] = include_bytes!("../../../console/src/index.html");
const ICON: &[u8] = include_bytes!("../../../console/src/icon.svg");
const SCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/console/dist/console.js"));
const STYLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/console/dist/console.css"));

pub fn router() -> Router<Shared> {
    let assets = Router::new()
        .route("/assets/icon.svg", file("image/svg+xml", ICON))
        .route("/assets/console.js", file("text/javascript; charset=utf-8", SCRIPT))
        .route("/assets/console.css", file("text/css; charset=utf-8", STYLE));
    let page = file("text/html; charset=utf-8", PAGE);
    PAGES.iter().fold(assets, |router, path| router.route(path, page.clone()))
}

fn file(content_type: &'static str, content: &'static [u8]) -> MethodRouter<Shared> {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    get(async move || (headers, content))
}
