//! The gate over gRPC.

use axum::Router;
use serde_json::Value;
use spanwarden_core::gate::Decision;
use spanwarden_runtime::caller::{Caller, Role};
use spanwarden_services::Refusal;
use spanwarden_services::control::{CallResult, Question};
use tonic::{Request, Response, Status};

use super::access::token_for;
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

/// The message, and the name of the token that sent it.
fn admit<T>(request: Request<T>) -> Result<(T, Option<String>), Status> {
    let (_, mut extensions, message) = request.into_parts();
    match extensions.remove::<Caller>().filter(|caller| caller.may(Role::Ingest)) {
        Some(caller) => Ok((message, caller.name)),
        None => Err(Status::unauthenticated(format!("this needs {}", token_for(Role::Ingest)))),
    }
}

fn status(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Invalid(why) => Status::invalid_argument(why),
        Refusal::Unknown(why) => Status::not_found(why),
        Refusal::Conflict(why) => Status::aborted(why),
        Refusal::Forbidden(why) => Status::permission_denied(why),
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
            span_id: request.span_id.and_then(|id| id.parse().ok()),
            reasoning: request.reasoning,
            conversation_id: request.conversation_id,
            user_message: request.user_message,
            host: request.host,
            folder: request.folder,
            owner: None,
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
        let (asked, owner) = admit(request)?;
        let answer =
            self.0.control.ask(Question { owner, ..asked.into() }).await.map_err(status)?;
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
        let (ReportResultRequest { call, result, error }, _) = admit(request)?;
        let call = call.unwrap_or_default().into();
        self.0.control.take_result(CallResult { call, result, error }).await.map_err(status)?;
        Ok(Response::new(ReportResultResponse {}))
    }

    async fn wait_for_hold(
        &self,
        request: Request<WaitForHoldRequest>,
    ) -> Result<Response<WaitForHoldResponse>, Status> {
        let (request, _) = admit(request)?;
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
