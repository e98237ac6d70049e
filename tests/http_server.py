"""A model server on loopback, with faults on demand. It shares no code with evenhand's wire formats."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

PATHS = {"mlflow": "/invocations", "v2": "/v2/models/m/infer", "kserve": "/v1/models/m:predict", "json": "/score"}


class Server:
    """`fault(call)` may return (status, body) or (status, body, headers) in place of the answer, or "hang up"."""

    def __init__(self, predict, proba=None, fault=None, tls=None):
        self.predict = predict
        self.proba = proba
        self.fault = fault
        self._tls = tls
        self.calls = []
        self.metadata = None  # the reply to a GET of the model's own path
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self.port = 0
        self.start()

    def start(self):
        self._httpd = _Listener(("127.0.0.1", self.port), _Handler)
        self._httpd.owner = self
        if self._tls:
            self._httpd.socket = self._tls.wrap_socket(self._httpd.socket, server_side=True)
        self.port = self._httpd.server_port
        threading.Thread(target=self._httpd.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._httpd.shutdown()
        self._httpd.server_close()

    def url(self, protocol="mlflow"):
        scheme = "https" if self._tls else "http"
        return f"{scheme}://127.0.0.1:{self.port}{PATHS[protocol]}"

    @property
    def rows(self):
        return sum(len(call.frame) for call in self.calls)

    def respond(self, call):
        with self._lock:
            call.number = len(self.calls)
            self.calls.append(call)
        return (self.fault and self.fault(call)) or (200, self.answer(call))

    def answer(self, call):
        wanted = call.body.get("outputs", [{"name": "predict"}])[0]["name"]
        output = np.asarray((self.proba if wanted == "predict_proba" else self.predict)(call.frame))
        if "/v2/" in call.path:
            shape = list(output.reshape(len(output), -1).shape)
            datatype = {"f": "FP64", "i": "INT64", "b": "BOOL"}.get(output.dtype.kind, "BYTES")
            return {
                "outputs": [{"name": wanted, "shape": shape, "datatype": datatype, "data": output.ravel().tolist()}]
            }
        return {"result": {"labels": output.tolist()}} if "query" in call.body else {"predictions": output.tolist()}


class Call:
    def __init__(self, path, headers, content):
        self.path = path
        self.headers = headers
        self.content = content
        self.body = body = json.loads(content)
        if "dataframe_split" in body:
            self.frame = pd.DataFrame(**body["dataframe_split"])
        elif "/v2/" in path:
            self.frame = pd.DataFrame({tensor["name"]: tensor["data"] for tensor in body["inputs"]})
        elif "query" in body:
            self.frame = pd.DataFrame(body["query"]["rows"])
        else:
            first, *_ = instances = body["instances"]
            is_a_frame = isinstance(first, dict) and all(isinstance(cells, list) for cells in first.values())
            self.frame = pd.DataFrame(first if is_a_frame else instances)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        metadata = self.server.owner.metadata
        is_known = metadata is not None and self.path == PATHS["v2"].removesuffix("/infer")
        self._send((200, metadata) if is_known else (404, ""))

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.owner.respond(Call(self.path, self.headers, content))
        if reply != "hang up":
            self._send(reply)

    def _send(self, reply):
        status, content, headers = (*reply, {})[:3]
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)
        except OSError:  # the client has stopped waiting
            pass

    def log_message(self, *arguments):
        pass
