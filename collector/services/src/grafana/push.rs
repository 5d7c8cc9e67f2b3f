//! Installs through Grafana's HTTP API. Every step can be repeated.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use spanwarden_runtime::project::Project;

use super::{Dashboard, DataSource, PLUGIN, title, uid};

/// Above the plugin's own limit for reaching ClickHouse, so that its words arrive.
const CALL_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Grafana {
    /// May hold a user and a password, which the client sends as basic authentication.
    url: url::Url,
    token: Option<String>,
    http: reqwest::Client,
}

struct Reply {
    status: StatusCode,
    body: Value,
}

impl Reply {
    fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or("no reason given")
    }

    fn success(self) -> anyhow::Result<Value> {
        let advice = match self.status {
            status if status.is_success() => return Ok(self.body),
            StatusCode::UNAUTHORIZED => "; pass a service account's token with --token",
            StatusCode::FORBIDDEN => {
                "; it takes the Admin role, or Editor with --data-source, and what came from \
                 provisioning files can only be changed there"
            }
            _ => "",
        };
        bail!("Grafana answered {}: {:?}{advice}", self.status, self.message())
    }
}

impl Grafana {
    pub fn at(url: &str, token: Option<String>) -> anyhow::Result<Self> {
        let parsed = url::Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = parsed.context("expected Grafana's URL, such as http://127.0.0.1:3000")?;
        Ok(Self { http: spanwarden_runtime::outbound::client_for(url.as_str())?, url, token })
    }

    /// Creates or updates our data source.
    pub async fn install_data_source(&self, source: &DataSource) -> anyhow::Result<()> {
        ensure!(
            self.exists(&["plugins", PLUGIN, "settings"]).await?,
            "Grafana lacks the ClickHouse plugin: run `grafana cli plugins install {PLUGIN}` and restart it"
        );
        let uid = uid(&source.project);
        let (ours, definition) = (["datasources", "uid", &uid], source.definition());
        let reply = if self.exists(&ours).await? {
            self.call(Method::PUT, &ours, Some(definition)).await?
        } else {
            self.call(Method::POST, &["datasources"], Some(definition)).await?
        };
        reply.success().map(drop).context("cannot save the data source")
    }

    /// Returns the dashboards' URLs.
    pub async fn install_dashboards(
        &self,
        project: &Project,
        dashboards: &[Dashboard],
    ) -> anyhow::Result<Vec<String>> {
        let uid = uid(project);
        if !self.exists(&["folders", &uid]).await? {
            let folder = json!({"uid": uid, "title": title(project)});
            let reply = self.call(Method::POST, &["folders"], Some(folder)).await?;
            reply.success().context("cannot create the folder")?;
        }
        let mut urls = Vec::new();
        for Dashboard { title, model, .. } in dashboards {
            let message = concat!("Spanwarden ", env!("CARGO_PKG_VERSION"));
            let body = json!({"dashboard": model, "folderUid": uid, "overwrite": true, "message": message});
            let reply = self.call(Method::POST, &["dashboards", "db"], Some(body)).await?;
            let saved = reply.success().with_context(|| format!("cannot save {title:?}"))?;
            urls.push(format!("{}{}", self.origin(), saved["url"].as_str().unwrap_or_default()));
        }
        Ok(urls)
    }

    /// Has Grafana itself connect to ClickHouse.
    pub async fn check_data_source(&self, uid: &str) -> anyhow::Result<()> {
        let reply = self.call(Method::GET, &["datasources", "uid", uid, "health"], None).await?;
        ensure!(
            reply.status.is_success(),
            "the dashboards are installed, but Grafana cannot use the data source {uid:?}: {:?}; \
             --host names ClickHouse as Grafana reaches it",
            reply.message()
        );
        Ok(())
    }

    /// Without credentials.
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    async fn exists(&self, path: &[&str]) -> anyhow::Result<bool> {
        let reply = self.call(Method::GET, path, None).await?;
        // Grafana forbids, rather than misses, an unknown folder to a user who may not see them all.
        let is_hidden = reply.status == StatusCode::FORBIDDEN && path[0] == "folders";
        if reply.status == StatusCode::NOT_FOUND || is_hidden {
            return Ok(false);
        }
        reply.success().map(|_| true)
    }

    async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<Value>,
    ) -> anyhow::Result<Reply> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("api").extend(path);
        }
        let mut request = self.http.request(method, url).timeout(CALL_TIMEOUT);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        if let Some(body) = &body {
            request = request.json(body);
        }
        let response = (request.send().await.map_err(reqwest::Error::without_url))
            .with_context(|| format!("no Grafana answers at {}", self.origin()))?;
        let status = response.status();
        let body =
            response.json().await.map_err(reqwest::Error::without_url).with_context(|| {
                format!("{} answered {status}, and not as Grafana's API does", self.origin())
            })?;
        Ok(Reply { status, body })
    }
}
