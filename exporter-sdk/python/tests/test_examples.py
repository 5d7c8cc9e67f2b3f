"""The examples in their real frameworks, with scripted models and a fake tool."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

import langgraph_guard
import pydantic_ai_guard
import spanwarden
from scripted_server import ALLOW, DENY, HOLD


def with_pydantic_ai(tool, provider):
    def model(messages, _info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("push", {"branch": "main"}, "call_1")])
        return ModelResponse([TextPart(messages[-1].parts[0].content)])

    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    capabilities = [tracing, pydantic_ai_guard.Guard()]
    agent = Agent(FunctionModel(model), name="ops", tools=[tool], capabilities=capabilities)
    return agent.run_sync("Ship it").output


def with_langgraph(tool, _provider):
    def model(state):
        if len(state["messages"]) == 1:
            call = {"name": "push", "args": {"branch": "main"}, "id": "call_1"}
            return {"messages": [AIMessage("", tool_calls=[call])]}
        return {"messages": [AIMessage(state["messages"][-1].content)]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", model)
    graph.add_node("tools", ToolNode([tool], wrap_tool_call=langgraph_guard.guard))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    with spanwarden.run("ops"):
        return graph.compile().invoke({"messages": [("user", "Ship it")]})["messages"][-1].content


@pytest.fixture
def pushed():
    return []


@pytest.fixture(params=[with_pydantic_ai, with_langgraph])
def ask(request, provider, pushed):
    """Runs an agent whose model calls `push` and then repeats what it read."""

    def push(branch: str) -> str:
        """Pushes a branch."""
        pushed.append(branch)
        return f"pushed {branch}"

    return lambda: request.param(push, provider)


def test_the_model_reads_the_denial(server, spans, ask, pushed):
    server.answers = [HOLD, {**DENY, "messages": ["Use dev."]}]
    assert ask() == "Not on main.\n\nMessage from the operator: Use dev."
    assert not pushed
    [span] = [span for span in spans() if span.name == "execute_tool push"]
    [question] = server.questions
    assert question["run_id"] == f"{span.context.trace_id:032x}"
    assert (question["agent"], question["call_id"]) == ("ops", "call_1")


def test_the_tool_gets_changed_arguments(server, ask, pushed):
    server.answers = [HOLD, {**ALLOW, "arguments_changed": True, "arguments": {"branch": "dev"}}]
    assert ask() == "pushed dev"
    assert pushed == ["dev"]


def test_a_stop_ends_the_run(server, ask, pushed):
    server.answers = [{**DENY, "stop": True}]
    with pytest.raises(spanwarden.RunStopped):
        ask()
    assert not pushed


def test_a_replay_stands_in_for_the_tool(server, ask, pushed, monkeypatch):
    monkeypatch.setenv("SPANWARDEN_REPLAY", server.url)
    server.answers = [{"result": "as recorded"}]
    assert ask() == "as recorded"
    assert not pushed
