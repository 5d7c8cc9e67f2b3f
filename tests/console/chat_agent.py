"""Two turns of a pydantic-ai agent with its own instrumentation and a fake tool."""

import random
import struct
import sys
import zlib

from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()

client = AsyncOpenAI(base_url=sys.argv[1], api_key="none", max_retries=0)
agent = Agent(
    OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=client)),
    name="returns-desk",
    instructions="Help with returns.",
    model_settings={"temperature": 0.2},
)


@agent.tool_plain
def find_order(customer: str) -> str:
    """Looks up a customer's latest order."""
    return f"{customer} ordered a teapot"


def photo(side):
    """A PNG of noise, which is large enough to be stored apart from its message."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    dice = random.Random(1)
    rows = b"".join(b"\0" + dice.randbytes(3 * side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


chat = sys.argv[2]
first = agent.run_sync("What did I order?", conversation_id=chat)
complaint = ["It came like this", BinaryContent(photo(64), media_type="image/png")]
agent.run_sync(complaint, message_history=first.all_messages(), conversation_id=chat)
