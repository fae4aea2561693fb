"""As much of Google Cloud Storage's JSON API as kubesvm uses, with one bucket, and faults on demand."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET = "bucket"
TOKEN = "secret-token"


class FakeGcs(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.generations = {}, count(1)
        self.private = False
        self.uploads = {}
        """The pieces of each resumable upload."""
        self.fault = lambda method, name: None
        """Gives the status with which a request fails, if it does. An S3 client understands that too."""

    def put(self, name, content):
        self.objects[name] = content, next(self.generations)

    def handle_error(self, *_):
        pass  # a client that does not trust the certificate hangs up


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self._answer(url.path, dict(parse_qsl(url.query)), body)
        if reply is None:
            reply = {"error": {"code": status, "message": f"about {self.headers['Authorization']}"}}
        reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        if "uploadType=resumable" in url.query:
            self.send_header("Location", f"{self.server.url}{url.path}?upload_id={len(self.server.uploads)}")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _serve

    def _answer(self, path, query, body):
        server = self.server
        bucket, _, name = path.partition("/b/")[2].partition("/o")
        name = unquote(name[1:])
        if query.get("uploadType") == "multipart":
            boundary = body.partition(b"\n")[0]
            details, body = (part.partition(b"\n\n")[2][:-1] for part in body.split(boundary)[1:3])
            name = json.loads(details)["name"]
        if status := server.fault(self.command, name):
            return status, None
        if path == "/token":
            return 200, {"access_token": TOKEN, "expires_in": 3600}
        if server.private and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, None
        if bucket != BUCKET:
            return 404, None
        if query.get("uploadType") == "resumable":
            server.uploads[len(server.uploads) + 1] = json.loads(body)["name"], []
            return 200, b""
        if "upload_id" in query:
            name, pieces = server.uploads[int(query["upload_id"])]
            pieces.append(body)
            if len(body := b"".join(pieces)) < int(self.headers["Content-Range"].rpartition("/")[2]):
                return 308, b""
        if self.command == "POST":
            server.put(name, body)
        if not name:
            found = {n: o for n, o in server.objects.copy().items() if n.startswith(query.get("prefix", ""))}
            return 200, {"kind": "storage#objects", "items": [_entry(n, *found[n]) for n in sorted(found)]}
        if (stored := server.objects.get(name)) is None:
            return 404, None
        if self.command == "DELETE":
            server.objects.pop(name, None)
            return 204, b""
        if query.get("alt") != "media":
            return 200, _entry(name, *stored)
        if span := self.headers["Range"]:
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            return 206, stored[0][first : last + 1]
        return 200, stored[0]


def _entry(name, content, generation):
    return {"bucket": BUCKET, "name": name, "size": str(len(content)), "generation": str(generation)}
