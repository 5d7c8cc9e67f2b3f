"""A pydantic-ai agent with its own instrumentation, no Spanwarden SDK, and fake tools."""

import asyncio
import sys

from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelHTTPError, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()

client = AsyncOpenAI(base_url=sys.argv[1], api_key="none", max_retries=0)
openai = OpenAIProvider(openai_client=client)
planner = Agent(OpenAIChatModel("gpt-4o", provider=openai), name="trip-planner")
guide = Agent(OpenAIChatModel("gpt-4o-mini", provider=openai), name="city-guide")
both_asked = asyncio.Barrier(2)


@planner.tool_plain
async def get_weather(city: str) -> str:
    await both_asked.wait()
    return f"Dry in {city}"


@planner.tool
async def ask_guide(context: RunContext, question: str) -> str:
    try:
        return (await guide.run(question, usage=context.usage)).output
    except ModelHTTPError:
        return (await guide.run(question, usage=context.usage)).output


@guide.tool_plain
def list_museums(city: str) -> list[str]:
    return [f"{city} Ship Museum"]


planner.run_sync("Paris or Oslo?")
try:
    planner.run_sync("And Rome?")
except ModelHTTPError as error:
    print(error)
