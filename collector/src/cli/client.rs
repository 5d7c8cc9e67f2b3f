//! Calls a running collector.

use std::io::{self, ErrorKind::ConnectionRefused};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use spanwarden_core::model::{Run, TraceId};
use spanwarden_server::api::RunPage;

use super::terminal::plain;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Collector")]
pub struct Client {
    /// The collector's API; add /p/NAME for another of a token's projects
    #[arg(
        long,
        value_name = "URL",
        env = "SPANWARDEN_API",
        default_value = "http://127.0.0.1:4320",
        global = true
    )]
    api: String,
    /// A token, where the collector asks for one
    #[arg(long, env = "SPANWARDEN_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// The collector's answer, where that is no success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub status: StatusCode,
    message: String,
}

impl Client {
    pub fn api(&self) -> &str {
        &self.api
    }

    /// An address as `serve` takes it is a URL too.
    pub fn base_url(&self) -> anyhow::Result<String> {
        let scheme = if self.api.contains("://") { "" } else { "http://" };
        let base =
            format!("{scheme}{}", self.api.trim_end_matches('/').trim_end_matches("/api/v1"));
        ensure!(
            url::Url::parse(&base).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
            "--api or SPANWARDEN_API is {:?}; expected a URL such as http://127.0.0.1:4320",
            self.api
        );
        Ok(base)
    }

    /// `path` is relative to `/api/v1/`.
    pub fn request(&self, method: Method, path: &str) -> anyhow::Result<RequestBuilder> {
        let base = self.base_url()?;
        let request = spanwarden_runtime::outbound::client_for(&base)?
            .request(method, format!("{base}/api/v1/{path}"));
        Ok(match self.given_token() {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    /// One that was read from a file may end in a line break.
    fn given_token(&self) -> Option<&str> {
        self.token.as_deref().map(str::trim).filter(|token| !token.is_empty())
    }

    pub fn unreachable(&self) -> String {
        format!("no collector answers at {}; start `spanwarden serve`, or pass --api", self.api)
    }

    fn why_unsent(&self, error: reqwest::Error) -> anyhow::Error {
        let error = anyhow::Error::from(error.without_url());
        let root = error.root_cause();
        if root.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ConnectionRefused) {
            return anyhow!("{}", self.unreachable());
        }
        let cause = root.to_string();
        let advice = if cause.contains("CaUsedAsEndEntity") {
            "; make the certificate again with `-addext basicConstraints=CA:FALSE`"
        } else if cause.contains("UnknownIssuer") {
            "; name the certificate, or its issuer's, in SSL_CERT_FILE"
        } else if self.api.starts_with("https://")
            && (cause.contains("eof") || cause.contains("reset"))
        {
            "; if the collector has no `tls`, begin the address with http://"
        } else {
            ""
        };
        anyhow!("cannot reach the collector at {}: {cause}{advice}", self.api)
    }

    /// Fails with [`Refused`], in the collector's own words, unless the status is a success.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(|error| self.why_unsent(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: serde_json::Value = response.json().await.unwrap_or_default();
        let Some(message) = body["error"].as_str() else {
            bail!("{} answered {status}; is that the collector's API port?", self.api)
        };
        let advice = match (status, self.given_token()) {
            (StatusCode::UNAUTHORIZED, None) => " (pass it with --token or SPANWARDEN_TOKEN)",
            (StatusCode::UNAUTHORIZED, Some(_)) => " (the token that was given is not it)",
            _ => "",
        };
        Err(Refused { status, message: plain(message) + advice }.into())
    }

    /// Sends, and reads the reply's JSON.
    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.send(request).await?.json().await.with_context(|| {
            format!("cannot read the answer of {}; is that a collector of this version?", self.api)
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + ?Sized),
    ) -> anyhow::Result<T> {
        self.call(self.request(Method::GET, path)?.query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(self.request(Method::POST, path)?.json(body)).await
    }

    /// The one run whose id starts with `prefix`.
    pub async fn resolve(&self, prefix: &str) -> anyhow::Result<TraceId> {
        // Python's SDK prints ids with 0x.
        let prefix = prefix.trim().trim_start_matches("0x");
        ensure!(!prefix.is_empty(), "the run's id is empty");
        if let Ok(id) = prefix.parse() {
            return Ok(id);
        }
        let page: RunPage = self.get("runs", &[("id", prefix), ("limit", "5")]).await?;
        match &page.runs[..] {
            [] => bail!("no run's id starts with {prefix:?}; `spanwarden runs` lists them"),
            [run] => Ok(run.trace_id),
            several => {
                let ids: Vec<String> = several.iter().map(|run| run.trace_id.to_string()).collect();
                bail!("several runs' ids start with {prefix:?}: {}", ids.join(", "))
            }
        }
    }

    pub async fn run(&self, prefix: &str) -> anyhow::Result<Run> {
        self.get(&format!("runs/{}", self.resolve(prefix).await?), &()).await
    }
}
