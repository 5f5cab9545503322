"""Builders of histories, and writers of the neutral view in each built-in format."""

import json

from toolhaft.compression import CompressionPolicy, compress

IMAGE = "data:image/png;base64," + "A" * 4000


def system(text="Be brief."):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def exchange(id, result, name="look_up", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": result if isinstance(result, str) else json.dumps(result)},
    ]


def order(number):
    items = [
        {"item_id": f"IT{number:03}{n:02}", "name": f"Lamp {n}", "price": 10.5 + n, "blurb": "A fine thing to own."}
        for n in range(5)
    ]
    return {"order_id": f"W{number:05}", "status": "pending", "items": items}


def tool_run(turns):
    """One request, and then nothing but calls."""
    calls = (exchange(f"c{n}", order(n), "get_order", order_id=f"W{n:05}") for n in range(turns))
    return [system(), user("Check all my orders."), *(message for pair in calls for message in pair)]


def squeeze(messages, characters, format="openai", **options):
    return compress(messages, CompressionPolicy(characters, len, **options), format)


def text_of(messages):
    return "\n".join(message["content"] or "" for message in messages)


def thinking_block(text):
    return {"type": "thinking", "thinking": text, "signature": "s" * 3000}


def as_openai(view):
    if view.results:
        return [{"role": "tool", "tool_call_id": result.id, "content": result.text} for result in view.results]
    message = {"role": view.role, "content": view.text}
    if view.attachments:
        message["content"] = [{"type": "text", "text": view.text}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    if view.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, name, arguments in view.calls
        ]
    if view.thinking:  # as LiteLLM keeps it
        message |= {"thinking_blocks": [thinking_block(view.thinking)], "reasoning_content": view.thinking}
    return [message]


def as_responses(view):
    items = [{"type": "function_call_output", "call_id": id, "output": text} for id, text in view.results]
    if view.thinking:  # as OpenAI Agents keeps it
        origin = {"thinking_blocks": [thinking_block(view.thinking)]}
        items.append({"type": "reasoning", "summary": [{"text": view.thinking}], "provider_data": origin})
    elif view.calls:
        items.append({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "x" * 3000})
    if view.text or not items:
        content = [{"type": "output_text" if view.role == "assistant" else "input_text", "text": view.text}]
        items.append({"role": view.role, "content": content + [{"type": "input_image"}] * view.attachments})
    return items + [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
        for id, name, arguments in view.calls
    ]


def as_anthropic(view):
    blocks = [thinking_block(view.thinking or "Hm.")] if view.calls or view.thinking else []
    blocks += [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in view.results]
    blocks += [{"type": "text", "text": view.text}] if view.text else []
    blocks += [{"type": "image", "source": {"type": "base64", "data": IMAGE}}] * view.attachments
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in view.calls]
    return [{"role": "user" if view.results else view.role, "content": blocks}]


def as_gemini(view):
    parts = [{"thought": True, "text": view.thinking, "thought_signature": "c2ln"}] if view.thinking else []
    parts += [{"function_response": {"id": id, "response": {"output": text}}} for id, text in view.results]
    parts += [{"text": view.text}] if view.text else []
    parts += [{"file_data": {"file_uri": "gs://pictures/a.png"}}] * view.attachments
    parts += [{"function_call": {"id": id, "name": name, "args": arguments}} for id, name, arguments in view.calls]
    return [{"role": {"assistant": "model", "tool": "user"}.get(view.role, view.role), "parts": parts}]


WRITERS = {"openai": as_openai, "responses": as_responses, "anthropic": as_anthropic, "gemini": as_gemini}


def written(format, views):
    return [native for view in views for native in WRITERS[format](view)]
