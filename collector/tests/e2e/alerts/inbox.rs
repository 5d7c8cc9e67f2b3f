//! A receiver that keeps what it is sent.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::Value;

use crate::harness::eventually;

#[derive(Default)]
struct Kept {
    /// Path, `Authorization` header and body.
    taken: Vec<(String, String, Value)>,
    refusing: bool,
    refused: usize,
}

pub struct Inbox {
    pub url: String,
    kept: Arc<Mutex<Kept>>,
    _runtime: tokio::runtime::Runtime,
}

async fn take(
    State(kept): State<Arc<Mutex<Kept>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> (StatusCode, [(&'static str, &'static str); 1], String) {
    let mut kept = kept.lock();
    if kept.refusing {
        kept.refused += 1;
        return (
            StatusCode::TOO_MANY_REQUESTS,
            [("retry-after", "1")],
            format!("slow down at {uri}"),
        );
    }
    let authorization = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
    kept.taken.push((uri.path().into(), authorization.into(), body));
    (StatusCode::OK, [("retry-after", "0")], "ok".into())
}

impl Inbox {
    pub fn open() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let router = Router::new().fallback(take).with_state(Arc::clone(&kept));
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { url, kept, _runtime: runtime }
    }

    pub fn refuse(&self, refusing: bool) {
        self.kept.lock().refusing = refusing;
    }

    pub fn refused(&self) -> usize {
        self.kept.lock().refused
    }

    pub fn authorization(&self, path: &str) -> String {
        self.kept.lock().taken.iter().find(|it| it.0 == path).unwrap().1.clone()
    }

    pub fn messages(&self, path: &str) -> Vec<Value> {
        self.kept.lock().taken.iter().filter(|it| it.0 == path).map(|it| it.2.clone()).collect()
    }

    /// The alerts of a rule, in one state, that came to the webhook at `/hook`.
    pub fn alerts(&self, rule: &str, state: &str) -> Vec<Value> {
        let messages = self.messages("/hook");
        let all = messages.iter().flat_map(|message| message["alerts"].as_array().unwrap());
        all.filter(|alert| alert["rule"] == rule && alert["state"] == state).cloned().collect()
    }

    /// Waits for that many, and gives the last.
    pub fn expect(&self, rule: &str, state: &str, count: usize) -> Value {
        let what = format!("{count} of {rule} {state}");
        let mut found =
            eventually(&what, || Some(self.alerts(rule, state)).filter(|it| it.len() >= count));
        assert_eq!(found.len(), count, "{what}: {found:#?}");
        found.pop().unwrap()
    }
}
