"""Reads the same two replies through each API of the official clients, and prints what it got."""

import json

import anthropic
import openai

ASK = [{"role": "user", "content": "Weather?"}]
gpt, claude = openai.OpenAI(), anthropic.Anthropic()


def chat(stream):
    if stream:
        options = {"stream_options": {"include_usage": True}}
        with gpt.chat.completions.stream(model="m", messages=ASK, **options) as events:
            reply = events.get_final_completion()
    else:
        reply = gpt.chat.completions.create(model="m", messages=ASK)
        type(reply).model_validate(reply.to_dict())
    message, usage = reply.choices[0].message, reply.usage
    calls = [[c.id, c.function.name, json.loads(c.function.arguments)] for c in message.tool_calls]
    tokens = [usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens]
    return [message.reasoning_content, message.content, calls, [*tokens, usage.completion_tokens]]


def responses(stream):
    if stream:
        with gpt.responses.stream(model="m", input=ASK) as events:
            text = "".join(it.delta for it in events if it.type == "response.output_text.delta")
            reply = events.get_final_response()
    else:
        reply = gpt.responses.create(model="m", input=ASK)
        type(reply).model_validate(reply.to_dict())
        text = reply.output_text
    calls = [[it.call_id, it.name, json.loads(it.arguments)] for it in reply.output[2:]]
    usage = reply.usage
    tokens = [usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens]
    return [reply.output[0].summary[0].text, text, calls, tokens]


def messages(stream):
    request = {"model": "m", "max_tokens": 2000, "messages": ASK, "thinking": {"type": "adaptive"}}
    if stream:
        with claude.messages.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = claude.messages.create(**request)
        type(reply).model_validate(reply.to_dict())
    thinking, text, *uses = reply.content
    cached = reply.usage.cache_read_input_tokens
    tokens = [reply.usage.input_tokens + cached, cached, reply.usage.output_tokens]
    return [thinking.thinking, text.text, [[it.id, it.name, it.input] for it in uses], tokens]


seen = []
for api in (chat, responses, messages):
    for stream in (False, True):
        seen.append(api(stream))
        try:
            api(stream)
        except (openai.RateLimitError, anthropic.RateLimitError) as error:
            seen.append("Slow down" in error.message)
print(json.dumps(seen))
