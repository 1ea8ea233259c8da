"""Stands between gpuresvd and its reservation app, logs the calls, and spoils them as files in the working folder say.

fault       "KIND PATTERN": what happens to the calls whose "METHOD TARGET" matches the pattern
patch.json  {"ID": {...}}: members to set in listed rows, for what only the published app has
padding     a number of strangers' rows to list first
answer.json {"METHOD PATH": [STATUS, BODY]}: answers to give in the app's place
"""

import http.client
import http.server
import json
import pathlib
import re
import sys
import time
import urllib.parse
from typing import Any

PORT, APP_PORT = map(int, sys.argv[1:])
# A status, and a body of JSON.
Answer = tuple[int, Any]


def setting(name: str, default: str = "") -> str:
    path = pathlib.Path(name)
    return path.read_text().strip() if path.exists() else default


class Proxy(http.server.BaseHTTPRequestHandler):
    def forward(self, target: str, body: bytes) -> Answer:
        app = http.client.HTTPConnection("127.0.0.1", APP_PORT)
        app.request(self.command, target, body, {"X-API-Key": self.headers["X-API-Key"]})
        answer = app.getresponse()
        return answer.status, json.load(answer)

    def rows(self, query: dict[str, str]) -> Answer:
        first, count = int(query.pop("offset")), int(query["limit"])
        status, rows = self.forward("/api/reservations?" + urllib.parse.urlencode(query), b"")
        if status != 200:
            return status, rows
        patch = json.loads(setting("patch.json", "{}"))
        rows = [row | patch.get(str(row["id"]), {}) for row in rows]
        stranger = {"user": {"id": 0, "username": "stranger"}}
        padding = [rows[0] | stranger | {"id": 10**6 + n} for n in range(int(setting("padding", "0")) if rows else 0)]
        return status, (padding + rows)[first : first + count]

    def answer(self, body: bytes) -> Answer:
        url = urllib.parse.urlsplit(self.path)
        if given := json.loads(setting("answer.json", "{}")).get(f"{self.command} {url.path}"):
            return given[0], given[1]
        if (self.command, url.path) == ("GET", "/api/reservations"):
            return self.rows(dict(urllib.parse.parse_qsl(url.query)))
        return self.forward(self.path, body)

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = f"{self.command} {self.path}"
        kind, _, pattern = setting("fault").partition(" ")
        kind = kind if re.search(pattern, call) else ""
        with open("calls", "a") as log:
            print(json.dumps({"call": call, "fault": kind, "body": json.loads(body or "null")}), file=log)
        if kind == "slow":
            time.sleep(20)
        if kind in ("slow", "error"):
            return self.send_error(502)
        status, answer = self.answer(body)
        if kind == "half":
            answer = answer[: len(answer) // 2]
        text = b'{"detail": [' if kind == "garbage" else json.dumps(answer).encode()
        if kind != "lost":
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text[: len(text) // 2] if kind == "cut" else text)
        return None

    do_POST = do_GET


http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Proxy).serve_forever()
