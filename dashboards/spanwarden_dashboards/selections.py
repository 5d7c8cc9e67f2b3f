"""Which runs are behind a figure. The Runs dashboard's variables choose among these."""

from .sql import (
    DECISIONS,
    ERRORS,
    EVALUATIONS,
    FINDINGS,
    PATHS,
    RUNS,
    STEPS,
    choose,
    lean,
    or_none,
    typed,
)

BY, VALUE = typed("by"), typed("value")

FINISHED = "outcome != 'running'"
TOOL_CALL = "kind = 'tool'"
MODEL_CALL = "kind IN ('llm', 'embedding')"
RAISED = "severity != 'info'"
EXPLAINED = "pattern_id != ''"
STOPPED = "(decision != 'allow' OR would IN ('hold', 'deny'))"

STEP_NAME = or_none("name")
STEP_MODEL = or_none("model")
STEP_ERROR = f"concat({STEP_NAME}, ': ', {or_none('error_type')})"
PATTERN_NAME = f"if({EXPLAINED}, pattern_name, '(no pattern)')"
RISK_LEVEL = (
    "multiIf(risk IS NULL, 'not assessed', ifNull(risk, 0) < 30, 'low',"
    " ifNull(risk, 0) < 60, 'medium', ifNull(risk, 0) < 90, 'high', 'critical')"
)
ANSWERS = {
    "any": "true",
    "allow": "decision = 'allow'",
    "hold": "decision = 'hold'",
    "deny": "decision = 'deny'",
    "observed": "decision = 'allow' AND would IN ('hold', 'deny')",
}
ERROR_KINDS = {"any": "true", "explained": EXPLAINED, "unexplained": f"NOT {EXPLAINED}"}


def tool_of_version(version: str) -> str:
    return f"concat(agent, ' ', {or_none(version)}, ': ', name)"


SHOWN = {
    "all": "true",
    "finished": FINISHED,
    "success": "outcome = 'success'",
    "failed": "outcome IN ('error', 'incomplete')",
    "healthy": f"{FINISHED} AND health >= 0.8",
    "unhealthy": f"{FINISHED} AND health < 0.8",
    "unhealthy_success": "outcome = 'success' AND health < 0.8",
    "flagged": "notEmpty(flags)",
    "risky": "ifNull(risk, 0) >= 60",
    "looping": "has(flags, 'loop')",
    "silent_failure": "has(flags, 'silent_failure')",
    "tool_errors": "tool_errors > 0",
    "unassessed": "unassessed_steps > 0",
    "priced": "cost_usd IS NOT NULL",
    "unpriced": "llm_calls > 0 AND (cost_usd IS NULL OR position(detail, '\"unknown_price\"') > 0)",
    "running": "outcome = 'running'",
}

OWN = RUNS.dimensions() | {"conversation": "conversation_id", "risk_level": RISK_LEVEL}
# What only other rows can tell of a run.
THROUGH = {
    STEPS: {
        "tool": f"{TOOL_CALL} AND {STEP_NAME} = {VALUE}",
        "failed_tool": f"{TOOL_CALL} AND {STEP_NAME} = {VALUE} AND error",
        "tool_of_version": f"{TOOL_CALL} AND {tool_of_version('version')} = {VALUE}",
        "called_model": f"{MODEL_CALL} AND {STEP_MODEL} = {VALUE}",
        "failed_model": f"{MODEL_CALL} AND {STEP_MODEL} = {VALUE} AND error",
        "priced_model": f"{MODEL_CALL} AND {STEP_MODEL} = {VALUE} AND cost_usd IS NOT NULL",
        "failed_step": f"error AND {STEP_ERROR} = {VALUE}",
    },
    FINDINGS: {"finding": f"kind = {VALUE} AND {RAISED}", "rule": f"rule = {VALUE}"},
    ERRORS: {
        "errors": choose("value", ERROR_KINDS),
        "error_id": f"bucket = {VALUE}",
        "pattern": f"pattern_id = {VALUE}",
        "pattern_name": f"{PATTERN_NAME} = {VALUE}",
    },
    EVALUATIONS: {
        "evaluation": f"name = {VALUE}",
        "scored_evaluation": f"name = {VALUE} AND score IS NOT NULL",
        "failed_evaluation": f"name = {VALUE} AND failed",
    },
    PATHS: {"path": f"path_id = {VALUE}"},
    DECISIONS: {
        "gate_answer": choose("value", ANSWERS),
        "gate_rule": f"{STOPPED} AND has(rules, {VALUE})",
    },
}
NARROWINGS = [*OWN, *(name for conditions in THROUGH.values() for name in conditions)]


def selected_runs() -> str:
    """FROM and WHERE, for the time range and all of the Runs dashboard's variables."""
    tests = [f"{VALUE} = ''"]
    tests += [f"({BY} = '{name}' AND {sql} = {VALUE})" for name, sql in OWN.items()]
    for view, conditions in THROUGH.items():
        # The choice is inside the subquery, so that the others read nothing.
        is_chosen = f"has({list(conditions)}, {BY}) AND {VALUE} != ''"
        either = "\n      OR ".join(f"({BY} = '{it}' AND {sql})" for it, sql in conditions.items())
        rows = f"{view.during()} AND {is_chosen}\n    AND ({either})"
        tests.append(lean(f"trace_id IN (SELECT {view.run} {rows})"))
    # A decision counts when it was made, which may be long after its run started.
    earlier = f"if(has({list(THROUGH[DECISIONS])}, {BY}) AND {VALUE} != '', 86400, 0)"
    narrowed = "(" + "\n    OR ".join(tests) + ")"
    parts = [RUNS.during(f"$__fromTime - {earlier}"), RUNS.labelled(), choose("show", SHOWN)]
    return "\n  AND ".join([*parts, narrowed])
