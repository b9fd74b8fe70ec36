"""As much of a W&B server as a run, `wandb sync` and a saved view need, on loopback."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = defaultdict(lambda: defaultdict(list))  # lines, by run and file name
        self.views = {}

    def history(self, run):
        return [json.loads(line) for line in self.files[run]["wandb-history.jsonl"]]

    def stream(self, run, body):
        for name, chunk in body.get("files", {}).items():
            self.files[run][name][chunk["offset"] :] = chunk["content"]
        return {}

    def graphql(self, query, variables):
        if "upsertView" in query:
            view = {"id": variables.get("id") or str(len(self.views) + 1), "updatedAt": None}
            self.views[view["id"]] = variables | view
            return {"upsertView": {"view": self.views[view["id"]]}}
        if "allViews" in query:
            found = [view for view in self.views.values() if view["name"] == variables["viewName"]]
            return {"project": {"allViews": {"edges": [{"node": view} for view in found]}}}
        if "upsertBucket" in query:
            project = {"id": "1", "name": "scaphoid", "entity": {"id": "1", "name": "team"}}
            bucket = {"id": "1", "name": variables.get("name"), "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query:
            return {"model": {"id": "1", "name": "scaphoid", "bucket": self.run(variables["name"])}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        return {"viewer": {"id": "1", "entity": "team", "username": "team", "flags": "{}"}}

    def run(self, name):
        history = self.files[name]["wandb-history.jsonl"]
        if not history:
            return None
        return {
            "id": "1",
            "name": name,
            "summaryMetrics": self.files[name]["wandb-summary.json"][-1],
            "historyLineCount": len(history),
            "historyTail": json.dumps(history[-1:]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "config": "{}",
            "wandbConfig": '{"t": 1}',
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/file_stream"):
            body = gzip.decompress(raw) if self.headers["Content-Encoding"] == "gzip" else raw
            answer = self.server.stream(self.path.split("/")[-2], json.loads(body))
        elif self.path == "/graphql":
            body = json.loads(raw)
            answer = {"data": self.server.graphql(body["query"], body.get("variables") or {})}
        else:
            answer = {}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def wandb_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
