"""A small agent with a bug: it takes for granted that every order has a coupon."""

import json
import os

import openai

import spanwarden

ORDERS = {7: {"total": 30, "coupon": 5}}


@spanwarden.tool
def lookup_order(order_id: int) -> dict:
    assert "SPANWARDEN_REPLAY" not in os.environ, "a real tool ran in a replay"
    return ORDERS.get(order_id, {"total": 40})


def amount_to_refund(order):
    return order["total"] - order["coupon"]


def ask(client, messages):
    with spanwarden.model_call("gpt-4o", provider="openai", messages=messages) as call:
        response = client.chat.completions.create(model="gpt-4o", messages=messages)
        message = response.choices[0].message
        call.reply(
            message.content,
            tool_calls=[
                {"id": it.id, "name": it.function.name, "arguments": it.function.arguments}
                for it in message.tool_calls or []
            ],
            input_tokens=response.usage.prompt_tokens,
            output_tokens=response.usage.completion_tokens,
        )
    return message


def main(task):
    spanwarden.setup("shop")
    client = openai.OpenAI()
    messages = [
        {"role": "system", "content": os.environ.get("PROMPT", "You handle refunds.")},
        {"role": "user", "content": task},
    ]
    with spanwarden.run(os.environ.get("AGENT", "refunds"), task=task) as run:
        while (message := ask(client, messages)).tool_calls:
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                order = lookup_order(**json.loads(call.function.arguments))
                content = json.dumps({"refund": amount_to_refund(order)})
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        run.finish(message.content)


if __name__ == "__main__":
    main(os.environ["SPANWARDEN_TASK"])
