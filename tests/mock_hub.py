"""A stand-in for the hub, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c" * 40


class StandIn(BaseHTTPRequestHandler):
    """Serves the folders `OWNER/NAME/COMMIT` under the server's `root`, and keeps WildGuard gated."""

    def do_GET(self):
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests += 1
        if self.server.busy:
            return self.reply(self.server.busy, {})
        route = r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+)/?([^/]*)/?([^/]*)/?(.*)"
        repo, verb, revision, name = re.fullmatch(route, unquote(urlsplit(self.path).path)).groups()
        commits = sorted(self.server.root.glob(f"{repo}/*"))
        folder = commits[-1] if commits and revision in ("", "main") else self.server.root / repo / revision
        if verb == "auth-check":
            return self.reply(403, {"X-Error-Code": "GatedRepo"})
        if "wildguard" in repo:
            return self.reply(200, {}, {"id": repo, "sha": COMMIT, "gated": True})
        if not folder.is_dir():
            return self.reply(404, {"X-Error-Code": "RevisionNotFound" if commits else "RepoNotFound"})
        headers, path = {"X-Repo-Commit": folder.name}, folder / name
        if not path.exists():
            return self.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        if verb == "resolve" and self.command == "GET" and (status := self.server.on_download(repo, name)):
            return self.reply(status, {})
        if verb == "resolve":
            content = path.read_bytes()
            return self.reply(200, headers | {"ETag": hashlib.sha1(content).hexdigest()}, content)
        if verb in ("", "revision"):
            return self.reply(200, headers, {"id": repo, "sha": folder.name})
        paths = path.glob("**/*" if "recursive=true" in self.path.lower() else "*")
        if verb == "paths-info":
            paths = filter(Path.exists, (folder / each for each in parse_qs(asked)["paths"]))
        entries = [
            {"type": "directory" if each.is_dir() else "file", "size": each.stat().st_size}
            | {"path": str(each.relative_to(folder)), "oid": folder.name}
            for each in paths
        ]
        return self.reply(200, headers, entries)

    def reply(self, status, headers, body=b"{}"):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass

    do_HEAD = do_POST = do_GET


@contextmanager
def mock_hub(root, on_download=lambda repo, name: None):
    """`on_download` may give a status with which to refuse a file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.root, server.requests, server.busy, server.on_download = root, 0, None, on_download
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
