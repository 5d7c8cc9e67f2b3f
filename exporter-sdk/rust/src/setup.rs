use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Context, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, TracerProviderBuilder};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, Url, redirect};
use serde::Deserialize;

use crate::api::{self, Failure};
use crate::{Error, RunBuilder, export};

/// The task travels in a URL, and its start is enough to find similar ones.
const TASK_BYTES: usize = 1000;

/// What a tool does while the gate is away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fail {
    /// It runs unchecked.
    Open,
    /// It is denied.
    Closed,
}

/// The connection to a collector. Keep it for the life of the program: dropping it exports what
/// is queued and shuts its tracer provider down.
pub struct Spanwarden {
    pub(crate) client: Arc<Client>,
    provider: SdkTracerProvider,
}

pub(crate) struct Client {
    pub tracer: SdkTracer,
    pub http: reqwest::Client,
    pub api: String,
    pub token: Option<String>,
    pub fail: Fail,
    pub replay: Option<String>,
    pub content: bool,
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/api/v1/{path}", self.api));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

impl Spanwarden {
    /// Sets up from the environment: `Spanwarden::builder().install(service_name)`.
    pub fn install(service_name: &str) -> Result<Self, Error> {
        Self::builder().install(service_name)
    }

    /// Settings that override the environment, and the way to join your own provider.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// One task of one agent, under the current OpenTelemetry span if there is one.
    pub fn run(&self, agent: &str) -> RunBuilder {
        RunBuilder::new(self.client.clone(), Context::current(), None, agent)
    }

    /// A few lines for the prompt: what worked on similar tasks, and what to avoid. Empty if
    /// there are none or the collector is away.
    pub async fn experience(&self, agent: &str, task: &str) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Experience {
            text: String,
        }
        let query = [("agent", agent), ("task", &task[..task.floor_char_boundary(TASK_BYTES)])];
        let request = self.client.request(Method::GET, "experience").query(&query);
        match api::send::<Experience>(request).await {
            Ok(experience) => Ok(experience.text),
            Err(Failure::Away(cause)) => {
                tracing::warn!(cause, "the collector is away, so no experience");
                Ok(String::new())
            }
            Err(refusal) => Err(refusal.explain(&self.client.api)),
        }
    }

    /// For `tracing-opentelemetry` and the like, or to `force_flush`.
    pub fn tracer_provider(&self) -> &SdkTracerProvider {
        &self.provider
    }
}

impl Drop for Spanwarden {
    fn drop(&mut self) {
        if let Err(error) = self.provider.shutdown() {
            tracing::warn!(%error, "the last spans may not have been exported");
        }
    }
}

/// See [`Spanwarden::builder`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    endpoint: Option<String>,
    api: Option<String>,
    token: Option<String>,
    fail: Option<Fail>,
    pub(crate) replay: Option<String>,
}

impl Builder {
    /// The OTLP/HTTP base URL. Overrides `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Overrides `SPANWARDEN_API`.
    pub fn api(self, url: impl Into<String>) -> Self {
        Self { api: Some(url.into()), ..self }
    }

    /// The ingest token. Overrides `SPANWARDEN_TOKEN`.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Overrides `SPANWARDEN_FAIL`.
    pub fn fail(self, fail: Fail) -> Self {
        Self { fail: Some(fail), ..self }
    }

    /// Makes a tracer provider, and makes it the global one. `OTEL_SERVICE_NAME` overrides
    /// `service_name`.
    pub fn install(self, service_name: &str) -> Result<Spanwarden, Error> {
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service_name.to_owned());
        let resource = Resource::builder().with_service_name(name).build();
        let warden = self.join(SdkTracerProvider::builder().with_resource(resource))?;
        global::set_tracer_provider(warden.provider.clone());
        Ok(warden)
    }

    /// Adds Spanwarden to your own provider, and builds it.
    pub fn join(self, provider: TracerProviderBuilder) -> Result<Spanwarden, Error> {
        let api = self.api.or(variable("SPANWARDEN_API"));
        let api = api.as_deref().unwrap_or("http://127.0.0.1:4320").trim_end_matches('/');
        let token = self.token.or(variable("SPANWARDEN_TOKEN"));
        // Left unchecked, these would look like a collector that is away, and fail open.
        if !Url::parse(api).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            let message = format!("SPANWARDEN_API must be an http:// or https:// URL, not {api:?}");
            return Err(Error::Setup(message));
        }
        if token.as_deref().is_some_and(|token| HeaderValue::from_str(token).is_err()) {
            return Err(Error::Setup("SPANWARDEN_TOKEN holds a control character".to_owned()));
        }
        let fail = self.fail.map_or_else(fail_from_environment, Ok)?;

        // This fails only if the program has chosen a provider, which is then the one to use.
        #[allow(deprecated, reason = "ring lacks post-quantum ciphers, but builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .timeout(Duration::from_secs(10))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .build()
            .map_err(|error| Error::Setup(format!("cannot make an HTTP client: {error}")))?;
        let provider =
            export::attach(provider, self.endpoint.as_deref(), api, token.as_deref())?.build();
        let capture = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
        let client = Client {
            tracer: provider.tracer("spanwarden"),
            http,
            api: api.to_owned(),
            token,
            fail,
            replay: self.replay.or(variable("SPANWARDEN_REPLAY")),
            content: !variable_is(capture, "false") && !variable_is(capture, "no_content"),
        };
        Ok(Spanwarden { client: Arc::new(client), provider })
    }
}

fn fail_from_environment() -> Result<Fail, Error> {
    match variable("SPANWARDEN_FAIL").map(|word| word.to_lowercase()).as_deref() {
        None | Some("open") => Ok(Fail::Open),
        Some("closed") => Ok(Fail::Closed),
        Some(other) => {
            Err(Error::Setup(format!("SPANWARDEN_FAIL must be open or closed, not {other:?}")))
        }
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn variable_is(name: &str, word: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
}
