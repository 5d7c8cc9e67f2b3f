//! The gate over gRPC.

use axum::Router;
use serde_json::Value;
use spanwarden_core::gate::Decision;
use spanwarden_ingest::auth::Role;
use spanwarden_services::Refusal;
use spanwarden_services::control::{CallResult, Question};
use tonic::{Request, Response, Status};

use crate::collector::Shared;
use proto::gate_service_server::{GateService, GateServiceServer};
use proto::{
    CheckRequest, CheckResponse, ReportResultRequest, ReportResultResponse, WaitForHoldRequest,
    WaitForHoldResponse,
};

mod proto {
    tonic::include_proto!("spanwarden.gate.v1");
}

const MAX_MESSAGE_BYTES: usize = 8 << 20;

pub fn router(collector: Shared) -> Router {
    let service = GateServiceServer::new(Service(collector))
        .accept_compressed(tonic::codec::CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    Router::new().route_service("/spanwarden.gate.v1.GateService/{method}", service)
}

struct Service(Shared);

impl Service {
    fn admit<T>(&self, request: Request<T>) -> Result<T, Status> {
        let (metadata, _, message) = request.into_parts();
        if self.0.auth.allows(Role::Ingest, &metadata.into_headers()) {
            return Ok(message);
        }
        Err(Status::unauthenticated("this needs the ingest token (auth.ingest_token)"))
    }
}

fn status(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Invalid(why) => Status::invalid_argument(why),
        Refusal::Unknown(why) => Status::not_found(why),
        Refusal::Conflict(why) => Status::aborted(why),
        Refusal::Failed(error) => Status::unavailable(format!("{error:#}")),
    }
}

impl From<CheckRequest> for Question {
    fn from(request: CheckRequest) -> Self {
        let arguments = match spanwarden_core::json::from_str(&request.arguments_json) {
            Ok(arguments) => arguments,
            Err(_) if request.arguments_json.is_empty() => Value::Null,
            Err(_) => Value::String(request.arguments_json),
        };
        Self {
            run_id: request.run_id,
            agent: request.agent,
            tool: request.tool,
            arguments,
            call_id: request.call_id,
            span_id: None,
            reasoning: request.reasoning,
            conversation_id: request.conversation_id,
            user_message: request.user_message,
        }
    }
}

fn number(decision: Decision) -> i32 {
    i32::from(match decision {
        Decision::Allow => proto::Decision::Allow,
        Decision::Hold => proto::Decision::Hold,
        Decision::Deny => proto::Decision::Deny,
    })
}

#[tonic::async_trait]
impl GateService for Service {
    async fn check(
        &self,
        request: Request<CheckRequest>,
    ) -> Result<Response<CheckResponse>, Status> {
        let answer = self.0.control.ask(self.admit(request)?.into()).await.map_err(status)?;
        Ok(Response::new(CheckResponse {
            decision: number(answer.decision),
            risk: answer.risk.map(u32::from),
            reasons: answer.reasons,
            hint: answer.hint,
            hold_id: answer.hold_id,
            messages: answer.messages,
            stop: answer.stop,
        }))
    }

    async fn report_result(
        &self,
        request: Request<ReportResultRequest>,
    ) -> Result<Response<ReportResultResponse>, Status> {
        let ReportResultRequest { call, result, error } = self.admit(request)?;
        let call = call.unwrap_or_default().into();
        self.0.control.take_result(CallResult { call, result, error }).await.map_err(status)?;
        Ok(Response::new(ReportResultResponse {}))
    }

    async fn wait_for_hold(
        &self,
        request: Request<WaitForHoldRequest>,
    ) -> Result<Response<WaitForHoldResponse>, Status> {
        let request = self.admit(request)?;
        let seconds = Some(f64::from(request.wait_seconds));
        let reply = self
            .0
            .control
            .wait(&request.hold_id, seconds, &self.0.stopping)
            .await
            .map_err(status)?;
        let hold = reply.hold;
        Ok(Response::new(WaitForHoldResponse {
            decision: number(hold.decision),
            changed_arguments_json: hold.arguments_changed.then(|| hold.arguments.to_string()),
            hint: hold.hint,
            messages: reply.messages,
            stop: hold.stop,
        }))
    }
}
