"""What the tests share: files, and a scripted model server on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from paperscope.models.client import PROBE

PINNED = ("--model-revision", "1")
"""With it, an unknown model's cached replies serve every results folder."""
ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real papers in ../shared/data")
EEE = ROOT / ".venv" / "examples" / "every-eval-ever"
has_eee = EEE.is_dir()
needs_eee = pytest.mark.skipif(not has_eee, reason="needs Every Eval Ever's validator; run `make examples`")


def eee_validator(folder):
    """For each file of an export, whether Every Eval Ever's validator accepts it."""
    files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.json*")]
    command = [sys.executable, "-m", "every_eval_ever", "validate", "--format", "json", *files]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": str(EEE)}, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    return [report["valid"] for report in json.loads(done.stdout)]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def read_answers(run):
    """The lines of a run's `answers.jsonl`, each with its trace and all its `messages`. `run` is a name or a folder."""
    folder = Path("results/runs", run) if isinstance(run, str) else run
    traces = {line["trace"]: line for path in folder.glob("traces.jsonl") for line in read_rows(path)}
    lines = [line | traces.get(line.get("trace"), {}) for line in read_rows(folder / "answers.jsonl")]
    turns = ([turn for talk in line.get("conversations", ()) for turn in talk["messages"]] for line in lines)
    return [line | {"messages": messages} for line, messages in zip(lines, turns, strict=True)]


def numbered_questions(folder, count):
    """A reasoning file whose question `q7` has the answer 7."""
    write_rows(folder / "reasoning_corpus_1.jsonl", [{"question": f"q{n}", "answer": str(n)} for n in range(count)])
    return folder


def prompt_of(request):
    """All the text of a chat request."""
    contents = [message.get("content") or "" for message in request["messages"]]
    return "\n".join(c if isinstance(c, str) else "\n".join(p.get("text", "") for p in c) for c in contents)


def number_asked(request):
    return int(prompt_of(request).split("Question: q")[1].split()[0])


def answer_rightly(request):
    return f"<answer>{number_asked(request)}</answer>"


def completion(content, finish_reason="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def calling(*calls, content=None, **message):
    """A reply with native tool calls, each (name, arguments)."""
    made = [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for n, (name, a) in enumerate(calls)
    ]
    return completion(content, "tool_calls", tool_calls=made, **message)


def fault(status, message="broken", **headers):
    return status, {"error": {"message": message, "type": "error"}}, headers


@dataclass
class Stream:
    """Server-sent events. A chunk that is a number is a pause, in seconds, and None cuts the connection."""

    chunks: list


class Request(dict):
    path = ""


@dataclass
class Server:
    """`script` turns a request into a text, a body, a `Stream` or (status, body, headers). None cuts the connection."""

    script: object
    url: str = ""
    requests: list = field(default_factory=list)
    headers: object = None
    probes: int = 0
    probe_reply: object = "OK"
    knows_the_probe: bool = True
    pages: dict = field(default_factory=dict)
    """What a GET of each path gives."""

    @property
    def model(self):
        return ("--model", "openai/m", "--api-base", self.url)

    @property
    def judge(self):
        return ("--judge", "openai/j", "--judge-api-base", self.url)


@contextmanager
def model_server(script, port=0):
    state = Server(script)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            request.path, state.headers = self.path, self.headers
            if state.knows_the_probe and request.get("messages") == [{"role": "user", "content": PROBE}]:
                state.probes += 1
                reply = state.probe_reply
            else:
                state.requests.append(request)
                reply = state.script(request) if callable(state.script) else state.script
            if reply is None:
                self.close_connection = True
                return
            if isinstance(reply, Stream):
                return self.stream(reply.chunks)
            self.answer(completion(reply) if isinstance(reply, str) else reply)

        def do_GET(self):
            self.answer(state.pages.get(self.path, fault(404)))

        def answer(self, reply):
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            payload = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(payload)

        def stream(self, chunks):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream; charset=utf-8")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for chunk in chunks:
                if isinstance(chunk, str):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk.encode()), chunk.encode()))
                elif chunk is None:
                    self.close_connection = True
                    return
                else:
                    time.sleep(chunk)
            self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *args):
            pass

    class Quiet(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, *args):
            pass  # clients that time out or are killed hang up

    with Quiet(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield state
        finally:
            server.shutdown()
