//! Calls a running collector.

use anyhow::{Context, bail};
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use spanwarden_core::model::{Run, TraceId};

use super::terminal::plain;
use crate::api::RunPage;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Collector")]
pub struct Client {
    /// The collector's API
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

/// An address as `serve` takes it is a URL too.
fn base_url(address: &str) -> String {
    let scheme = if address.contains("://") { "" } else { "http://" };
    format!("{scheme}{}", address.trim_end_matches('/'))
}

impl Client {
    pub fn api(&self) -> &str {
        &self.api
    }

    /// `path` is relative to `/api/v1/`.
    pub fn request(&self, method: Method, path: &str) -> anyhow::Result<RequestBuilder> {
        let request = crate::outbound::client_for(&self.api)?
            .request(method, format!("{}/api/v1/{path}", base_url(&self.api)));
        Ok(match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    pub fn unreachable(&self) -> String {
        format!("no collector answers at {}; start `spanwarden serve`, or pass --api", self.api)
    }

    /// Fails with the collector's own words unless the status is a success.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .with_context(|| self.unreachable())?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: serde_json::Value = response.json().await.unwrap_or_default();
        let advice = match (status, &self.token) {
            (reqwest::StatusCode::UNAUTHORIZED, None) => " (pass it with --token)",
            (reqwest::StatusCode::UNAUTHORIZED, Some(_)) => {
                " (the token that was given is another)"
            }
            _ => "",
        };
        match body["error"].as_str() {
            Some(message) => bail!("{}{advice}", plain(message)),
            None => bail!("{} answered {status}; is that the collector's API port?", self.api),
        }
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + ?Sized),
    ) -> anyhow::Result<T> {
        Ok(self.send(self.request(Method::GET, path)?.query(query)).await?.json().await?)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        Ok(self.send(self.request(Method::POST, path)?.json(body)).await?.json().await?)
    }

    /// The one run whose id starts with `prefix`.
    pub async fn resolve(&self, prefix: &str) -> anyhow::Result<TraceId> {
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
