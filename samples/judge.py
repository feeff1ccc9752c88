"""A scripted model on loopback, which speaks OpenAI's protocol and Anthropic's."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def verdict(request, score=1, **changes):
    """Cites the last step that it was shown."""
    last = re.findall(r'^\{"step":"(\w+)"', request["messages"][-1]["content"], re.MULTILINE)[-1]
    return json.dumps({"reason": "The last step shows it.", "steps": [last], "score": score} | changes)


class ScriptedModel(ThreadingHTTPServer):
    """Each request takes the next of `script`: a status, a text, a raw body, a status with a JSON body,
    None to hang, or a function of the request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.script, self.requests, self.headers = f"http://127.0.0.1:{self.server_port}", [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request), model.headers.append(self.headers)
        answer = model.script.pop(0) if model.script else verdict
        answer = answer(request) if callable(answer) else answer
        if answer is None:
            model.closing.wait(5)
            return
        if isinstance(answer, str) and self.path.endswith("/messages"):
            body = {"content": [{"type": "text", "text": answer}], "usage": {"input_tokens": 1000, "output_tokens": 50}}
        else:
            usage = {"prompt_tokens": 1000, "completion_tokens": 50}
            body = {"choices": [{"message": {"role": "assistant", "content": str(answer)}}], "usage": usage}
        status, body = answer if isinstance(answer, tuple) else (answer if isinstance(answer, int) else 200, body)
        data = answer if isinstance(answer, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Location", f"{model.url}/elsewhere")
        for name, value in (("Content-Type", "application/json"), ("Content-Length", len(data)), ("Retry-After-Ms", 1)):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
