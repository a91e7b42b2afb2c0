"""Imitations of the providers' own protocols, which stream as the real ones do and refuse what they refuse.

Each turns a script, from a request to a `Say`, into a script for `model_server`.
"""

import json
from dataclasses import dataclass, field

from helpers import Stream

from paperscope.storage import fingerprint


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each a name and its arguments."""
    ending: str | None = None
    """The provider's own finish reason, if not the usual one."""


def pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def refused(message, status=400):
    return status, {"type": "error", "error": {"type": "invalid_request_error", "message": message}}, {}


def events(items, named=False):
    return Stream([(f"event: {item['type']}\n" if named else "") + f"data: {json.dumps(item)}\n\n" for item in items])


def without_marks(value):
    if isinstance(value, dict):
        return {key: without_marks(item) for key, item in value.items() if key != "cache_control"}
    return list(map(without_marks, value)) if isinstance(value, list) else value


def images_in(request):
    text = json.dumps(request)
    return sum(map(text.count, ('"type": "image"', '"inline_data"', '"input_image"', '"type": "image_url"')))


def anthropic(script):
    """A thinking block's signature binds all that came before it, as from Claude 5.1 on."""

    def signature(request, count):
        return fingerprint(without_marks([request.get("system"), request["messages"][:count]]))

    def fault_in(request):
        thinks = request.get("thinking", {}).get("type") in ("enabled", "adaptive")
        if "temperature" in request and "top_p" in request:
            return "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
        if thinks and request.get("temperature", 1) != 1:
            return "`temperature` may only be set to 1 when thinking is enabled."
        if request["max_tokens"] <= request.get("thinking", {}).get("budget_tokens", 0):
            return "`max_tokens` must be greater than `thinking.budget_tokens`."
        if 0 < request.get("thinking", {}).get("budget_tokens", 0) < 1024:
            return "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
        if images_in(request) > 20:
            return "At least one of the image dimensions exceed max allowed size for many-image requests"
        for place, message in enumerate(request["messages"]):
            if not message["content"]:
                return f"messages.{place}: all messages must have non-empty content"
            for block in message["content"]:
                if block["type"] == "thinking" and block["signature"] != signature(request, place):
                    return f"messages.{place}.content.0: Invalid `signature` in `thinking` block"

    def serve(request):
        if problem := fault_in(request):
            return refused(problem)
        if not isinstance(say := script(request), Say):
            return say
        blocks = []
        if "thinking" in request and (say.text or say.calls):
            signed = signature(request, len(request["messages"]))
            blocks.append({"type": "thinking", "thinking": "Let me think it over.", "signature": signed})
        blocks += [{"type": "text", "text": say.text}] if say.text else []
        for number, (name, arguments) in enumerate(say.calls):
            id = f"toolu_{len(request['messages'])}_{number}"
            blocks.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
        usage = {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}
        head = {"id": "m", "type": "message", "role": "assistant", "model": f"{request['model']}-20990101"}
        ending = say.ending or ("tool_use" if say.calls else "end_turn")
        if not request.get("stream"):
            return head | {"content": blocks, "stop_reason": ending, "usage": usage | {"output_tokens": 50}}
        start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        items = [{"type": "message_start", "message": start}, {"type": "ping"}]
        for index, block in enumerate(blocks):
            opening, deltas = _anthropic_deltas(block)
            items.append({"type": "content_block_start", "index": index, "content_block": opening})
            items += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            items.append({"type": "content_block_stop", "index": index})
        items.append({"type": "message_delta", "delta": {"stop_reason": ending}, "usage": {"output_tokens": 50}})
        return events([*items, {"type": "message_stop"}], named=True)

    return serve


def _anthropic_deltas(block):
    if block["type"] == "tool_use":
        parts = ["", *pieces(json.dumps(block["input"]))]
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in parts]
    kind = block["type"]
    deltas = [{"type": f"{kind}_delta", kind: part} for part in pieces(block[kind])]
    deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
    return {"type": kind, kind: ""}, deltas


def gemini(script):
    """The first call of each step must come back with its signature, as from Gemini 3 on."""

    def fault_in(request):
        for content in request["contents"]:
            calls = [part for part in content["parts"] if "function_call" in part or "functionCall" in part]
            if calls and calls[0].get("thoughtSignature") != "c2lnbmVk":
                return "Function call is missing a thought_signature in functionCall parts."

    def serve(request):
        if problem := fault_in(request):
            return 400, {"error": {"code": 400, "message": problem, "status": "INVALID_ARGUMENT"}}, {}
        usage = {"promptTokenCount": 1100, "cachedContentTokenCount": 1000, "candidatesTokenCount": 10}
        tail = {"usageMetadata": usage | {"thoughtsTokenCount": 40, "totalTokenCount": 1150}, "modelVersion": "g-001"}
        if isinstance(say := script(request), tuple):
            return say
        if isinstance(say, dict):
            return events([say]) if "streamGenerateContent" in request.path else say
        parts = [{"text": part} for part in pieces(say.text)]
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in say.calls]
        if say.calls:
            parts[-len(say.calls)]["thoughtSignature"] = "c2lnbmVk"
        parts = [{"text": "Let me think.", "thought": True}, *parts] if parts else []
        ending = {"finishReason": say.ending or "STOP", "index": 0}
        if "streamGenerateContent" not in request.path:
            content = {"content": {"role": "model", "parts": parts}} if parts else {}
            return {"candidates": [content | ending], **tail}
        assert "alt=sse" in request.path
        chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        return events([*chunks, {"candidates": [ending], **tail}])

    return serve


def openai(script, reasoning=lambda request: {}, fault_in=lambda request: None):
    """Chat Completions and Responses. `reasoning` gives the fields in which an imitator of the former sends that."""

    def serve(request):
        if problem := fault_in(request):
            return refused(problem)
        if request.path.endswith("/responses"):
            return _responses(request, script)
        if request["model"].startswith("gpt-5.6") and request.get("tools"):
            return refused(
                f"Function tools with reasoning_effort are not supported for {request['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
            )
        if not isinstance(say := script(request), Say):
            return say
        deltas = [{"role": "assistant", "content": ""}]
        for name, value in reasoning(request).items():
            deltas += [{name: part} for part in pieces(value)] if isinstance(value, str) else [{name: value}]
        deltas += [{"content": part} for part in pieces(say.text)]
        for index, (name, arguments) in enumerate(say.calls):
            opening = {"id": f"call_{len(request['messages'])}_{index}", "type": "function", "function": {"name": name}}
            parts = [{"function": {"arguments": part}} for part in pieces(json.dumps(arguments))]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in (opening, *parts)]
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": f"{request['model']}-2099-01-01"}
        ending = {"index": 0, "delta": {}, "finish_reason": say.ending or ("tool_calls" if say.calls else "stop")}
        chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas] + [
            head | {"choices": [ending]}
        ]
        if request["stream_options"]["include_usage"]:
            usage = {"prompt_tokens": 1100, "completion_tokens": 50, "total_tokens": 1150}
            usage["prompt_tokens_details"] = {"cached_tokens": 1000}
            usage["completion_tokens_details"] = {"reasoning_tokens": 40}
            chunks.append(head | {"choices": [], "usage": usage})
        return Stream([*events(chunks).chunks, "data: [DONE]\n\n"])

    return serve


def _responses(request, script):
    items = request["input"]
    for place, item in enumerate(items):
        is_first_call = item.get("type") == "function_call" and items[place - 1].get("type") != "function_call"
        if is_first_call and items[place - 1].get("encrypted_content") != "sealed":
            return refused(f"Item '{item['call_id']}' was provided without its required 'reasoning' item.")
    say = script(request)
    output = [{"type": "reasoning", "id": f"rs_{len(items)}", "summary": [], "encrypted_content": "sealed"}]
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content})
    for index, (name, arguments) in enumerate(say.calls):
        ids = {"id": f"fc_{len(items)}_{index}", "call_id": f"call_{len(items)}_{index}", "status": "completed"}
        output.append({"type": "function_call", "name": name, "arguments": json.dumps(arguments), **ids})
    usage = {"input_tokens": 1100, "output_tokens": 50, "total_tokens": 1150}
    usage |= {"input_tokens_details": {"cached_tokens": 1000}, "output_tokens_details": {"reasoning_tokens": 40}}
    response = {"id": "resp", "object": "response", "created_at": 1, "status": "completed", "output": output}
    response |= {"model": f"{request['model']}-2099-01-01", "usage": usage, "parallel_tool_calls": True}
    assert request["stream"]
    started = {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    return events([started, {"type": "response.completed", "response": response}], named=True)
