"""A model on loopback that plays a script, in the wire formats of Anthropic, OpenAI's Responses and Gemini."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# Last words, or a tool and its arguments.
Turn = str | tuple[str, Json]


def anthropic(turn: Turn, number: int) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": turn}
    if not isinstance(turn, str):
        block = {"type": "tool_use", "id": f"call_{number}", "name": turn[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn[1])}
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": usage}
    stop = "end_turn" if isinstance(turn, str) else "tool_use"
    return [
        {"type": "message_start", "message": message | {"type": "message"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(turn: Turn, number: int) -> list[Json]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}
    if not isinstance(turn, str):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": turn[0], "arguments": json.dumps(turn[1])}
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{number}"}},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def gemini(turn: Turn, _: int) -> list[Json]:
    part = {"text": turn} if isinstance(turn, str) else {"functionCall": {"name": turn[0], "args": turn[1]}}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


@contextmanager
def serving(play: Callable[[str], Turn]) -> Iterator[str]:
    """Yields its address. `play` is given each request that offers tools; others are a program's own chores."""
    numbers = iter(range(1_000_000))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            formats = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini}
            encode = next((it for end, it in formats.items() if self.path.split("?")[0].endswith(end)), None)
            if not encode:
                self.send_error(404)
                return
            events = encode(play(body) if json.loads(body).get("tools") else "Fine.", next(numbers))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
