//! The hook's calls to the collector, with an absent one told apart from one that refuses.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use spanwarden_server::api::MAX_BODY_BYTES;
use spanwarden_services::control::{Answer, CallResult, HoldReply, Question};
use spanwarden_wire::Signal;

use crate::cli::client::Client;

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_secs(25);

pub enum Trouble {
    Away(String),
    /// Asking again would not help, so the call never fails open.
    Refused(String),
}

pub struct Link<'a>(pub &'a Client);

fn refused(why: impl std::fmt::Display) -> Trouble {
    Trouble::Refused(format!("the collector refuses the hook: {why}"))
}

impl Link<'_> {
    pub async fn ask(&self, question: &Question) -> Result<Answer, Trouble> {
        self.post("gate", question).await
    }

    pub async fn report(&self, result: &CallResult) -> Result<(), Trouble> {
        self.post::<Value>("gate/results", result).await.map(drop)
    }

    /// Waits a while for the hold to be decided.
    pub async fn poll(&self, hold_id: &str) -> Result<HoldReply, Trouble> {
        let path = format!("holds/{hold_id}?wait={}", POLL.as_secs());
        let request = self.request(Method::GET, &path)?.timeout(POLL + ANSWER_TIMEOUT);
        read(&self.send(request).await?)
    }

    pub async fn export(&self, signal: Signal, data: &impl prost::Message) -> Result<(), Trouble> {
        let request = self.request(Method::POST, &format!("otlp/v1/{}", signal.as_str()))?;
        let request = request.header(CONTENT_TYPE, "application/x-protobuf");
        self.send(request.body(data.encode_to_vec())).await.map(drop)
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Trouble> {
        let body = serde_json::to_vec(body).map_err(refused)?;
        // The collector would hang up in the middle of it, and so seem to be away.
        if body.len() > MAX_BODY_BYTES {
            let limit = MAX_BODY_BYTES >> 20;
            return Err(Trouble::Refused(format!("the gate reads no call of over {limit} MiB")));
        }
        let request = self.request(Method::POST, path)?.header(CONTENT_TYPE, "application/json");
        read(&self.send(request.body(body)).await?)
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Trouble> {
        Ok(self.0.request(method, path).map_err(refused)?.timeout(ANSWER_TIMEOUT))
    }

    async fn send(&self, request: RequestBuilder) -> Result<bytes::Bytes, Trouble> {
        let unsent = |error: reqwest::Error| {
            if error.is_builder() {
                Trouble::Refused("its token cannot be sent in a header".into())
            } else {
                Trouble::Away(self.0.unreachable())
            }
        };
        let response = request.send().await.map_err(unsent)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unsent)?);
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Trouble::Away(format!("the collector answered {status}")));
        }
        if !status.is_success() {
            let said: Value = serde_json::from_slice(&body).unwrap_or_default();
            let why = said["error"].as_str().map(|why| format!(", {why}")).unwrap_or_default();
            return Err(refused(format!("{status}{why}")));
        }
        Ok(body)
    }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Trouble> {
    serde_json::from_slice(body).map_err(|_| refused("its answer is not the gate's"))
}
