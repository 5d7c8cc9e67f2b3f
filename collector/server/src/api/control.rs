//! The gate, its holds, and an operator's orders.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use spanwarden_services::control::{
    Answer, CallResult, ControlList, DecisionList, EntryFilter, Hold, HoldFilter, HoldList,
    HoldReply, Order, OrderFilter, OrderRequest, Question, Ruling,
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{ApiResult, Body, CanIngest, CanOperate, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(ask_gate))
        .routes(routes!(report_result))
        .routes(routes!(list_holds))
        .routes(routes!(get_hold, decide_hold))
        .routes(routes!(list_decisions))
        .routes(routes!(list_controls, give_order))
}

/// Asks about a call before it is made. Answers at once.
#[utoipa::path(post, path = "/api/v1/gate", request_body = Question, responses((status = OK, body = Answer)))]
async fn ask_gate(
    agent: CanIngest,
    State(collector): State<Shared>,
    Body(question): Body<Question>,
) -> ApiResult<Json<Answer>> {
    Ok(Json(collector.control.ask(Question { owner: agent.name, ..question }).await?))
}

/// Tells the gate how a call went. The next question is judged with that in mind, which a span
/// may come too late for.
#[utoipa::path(post, path = "/api/v1/gate/results", request_body = CallResult, responses((status = OK)))]
async fn report_result(
    _: CanIngest,
    State(collector): State<Shared>,
    Body(result): Body<CallResult>,
) -> ApiResult<Json<serde_json::Value>> {
    collector.control.take_result(result).await?;
    Ok(Json(serde_json::json!({})))
}

/// Holds of all collectors: those that need a person, those that wait for a resume, then the decided,
/// each newest first.
#[utoipa::path(get, path = "/api/v1/holds", params(HoldFilter), responses((status = OK, body = HoldList)))]
async fn list_holds(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<HoldFilter>,
) -> ApiResult<Json<HoldList>> {
    Ok(Json(collector.control.list_holds(&filter).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Waiting {
    /// Seconds to wait for a decision, at most 60. For the agent: it also takes the run's messages.
    wait: Option<f64>,
}

/// One hold, for a reader or for the agent that waits on it. Whoever may not read gets the decision
/// without the call and its findings.
#[utoipa::path(
    get,
    path = "/api/v1/holds/{hold_id}",
    params(("hold_id" = String, Path), Waiting),
    responses((status = OK, body = HoldReply), (status = NOT_FOUND))
)]
async fn get_hold(
    agent: ApiResult<CanIngest>,
    reader: ApiResult<CanRead>,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Params(waiting): Params<Waiting>,
) -> ApiResult<Json<HoldReply>> {
    let control = &collector.control;
    let only_looks = reader.is_ok() && waiting.wait.is_none();
    let mut reply = if only_looks && agent.is_err() {
        control.look(&id).await?
    } else {
        agent?;
        control.wait(&id, waiting.wait, &collector.stopping).await?
    };
    if only_looks {
        control.mark_abandoned(std::slice::from_mut(&mut reply.hold)).await;
    }
    Ok(Json(if reader.is_ok() { reply } else { reply.for_agent() }))
}

/// Allows or denies a held call. The first decision wins. 202 means that it is recorded, and that
/// more people must allow the call, or the collector which opened the hold has yet to act.
#[utoipa::path(
    post,
    path = "/api/v1/holds/{hold_id}",
    params(("hold_id" = String, Path)),
    request_body = Ruling,
    responses((status = OK, body = Hold), (status = ACCEPTED, body = Hold), (status = FORBIDDEN), (status = NOT_FOUND), (status = CONFLICT))
)]
async fn decide_hold(
    operator: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Body(mut ruling): Body<Ruling>,
) -> ApiResult<(StatusCode, Json<Hold>)> {
    ruling.by = operator.or(ruling.by);
    let mut hold = collector.control.rule(&id, ruling, operator.name.as_deref()).await?;
    // The hold itself expires long before the audit log does.
    for (field, value) in [("run_id", &hold.run_id), ("agent", &hold.agent), ("tool", &hold.tool)] {
        operator.audit.add(field, value.as_str());
    }
    operator.audit.add("arguments_changed", hold.arguments_changed);
    collector.control.mark_abandoned(std::slice::from_mut(&mut hold)).await;
    Ok((if hold.is_waiting() { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(hold)))
}

/// The latest decisions of the gate and of operators, oldest first.
#[utoipa::path(get, path = "/api/v1/decisions", params(EntryFilter), responses((status = OK, body = DecisionList)))]
async fn list_decisions(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<EntryFilter>,
) -> ApiResult<Json<DecisionList>> {
    Ok(Json(collector.control.decisions(&filter).await?))
}

/// The runs and agents that are paused or stopped, and the messages that are pending.
#[utoipa::path(get, path = "/api/v1/controls", params(OrderFilter), responses((status = OK, body = ControlList)))]
async fn list_controls(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<OrderFilter>,
) -> ApiResult<Json<ControlList>> {
    Ok(Json(collector.control.list_orders(&filter).await?))
}

/// Pauses, resumes or stops a run or an agent, sends it a message, or withdraws one. 409 for a
/// pause of what is stopped, and if `order_id` is no longer in force.
#[utoipa::path(post, path = "/api/v1/controls", request_body = OrderRequest, responses((status = OK, body = Order), (status = CONFLICT)))]
async fn give_order(
    operator: CanOperate,
    State(collector): State<Shared>,
    Body(mut request): Body<OrderRequest>,
) -> ApiResult<Json<Order>> {
    request.by = operator.or(request.by);
    Ok(Json(collector.control.order(request).await?))
}
