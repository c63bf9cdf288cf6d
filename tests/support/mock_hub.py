"""The parts of the Hugging Face hub that a download uses, on loopback, with faults to order.

As on the real one, large files redirect to a second server.
"""

import contextlib
import hashlib
import json
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError

PAGE = 3  # files in a reply of the tree API


def is_large(path):
    return path.endswith((".safetensors", ".gguf", ".bin"))


def file_hash(path, content):
    if is_large(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def serve_tls(server, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)


@dataclass
class Seen:
    server: str  # "hub" or "storage"
    path: str
    authorization: str | None
    range: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def begin(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in {"content_length": length, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def send_json(self, value, **headers):
        body = json.dumps(value).encode()
        self.begin(200, len(body), **headers)
        self.wfile.write(body)

    def send_file(self, content):
        hub = self.server.hub
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and hub.honours_ranges:
            first, last = map(int, wanted.groups())
            self.begin(206, last + 1 - first, content_range=f"bytes {first}-{last}/{len(content)}")
            content = content[first : last + 1]
        else:
            self.begin(200, len(content))
        if self.server.name == "storage":
            self.close_connection = True
            with contextlib.suppress(OSError):
                for piece in hub.deliver(content):
                    hub.sent.append(len(piece))
                    self.wfile.write(piece)
        else:
            self.wfile.write(content)

    def send_page(self, files, query):
        hub = self.server.hub
        start = int(query.get("cursor", [0])[0])
        items = [hub.describe(*file) for file in sorted(files.items())[start : start + PAGE]]
        # A mirror passes on links that name the real hub, for which the storage stands in.
        url = f"{hub.storage_url}{urlsplit(self.path).path}?recursive=true&cursor={start + PAGE}"
        link = f'<{url}>; rel="next"'
        self.send_json(items, **({"link": link} if start + PAGE < len(files) else {}))

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        token = self.headers.get("Authorization")
        hub.seen.append(Seen(self.server.name, url.path, token, self.headers.get("Range")))
        pattern = r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)"
        repository, action, revision, path = re.fullmatch(pattern, url.path).groups()
        commit = hub.refs.get((repository, unquote(revision)), revision)
        files = hub.commits.get((repository, commit))

        if hub.statuses:
            status = hub.statuses.pop(0)
            status, headers = status if isinstance(status, tuple) else (status, {})
            self.begin(status, **headers)
        elif token in hub.stale_tokens:
            self.begin(401)
        elif self.server.name == "hub" and hub.token and token != f"Bearer {hub.token}":
            self.begin(403 if token else 401)
        elif files is None:
            self.begin(404)
        elif action == "revision":
            siblings = [{"rfilename": name} for name in files]
            self.send_json({"id": repository, "sha": commit, "siblings": siblings})
        elif action == "tree":
            self.send_page(files, parse_qs(url.query))
        elif is_large(path) and self.server.name == "hub":
            self.begin(302, location=hub.storage_url + url.path)
        else:
            self.send_file(hub.tampered.get(path, files[path]))

    def do_HEAD(self):
        """Only huggingface_hub asks this."""
        repository, commit, path = re.fullmatch(r"/(.+)/resolve/(\w+)/(.+)", self.path).groups()
        commit = self.server.hub.refs.get((repository, commit), commit)
        content = self.server.hub.commits[repository, commit].get(path)
        if content is None:
            return self.begin(404, x_repo_commit=commit, x_error_code="EntryNotFound")
        self.begin(200, len(content), x_repo_commit=commit, etag=f'"{file_hash(path, content)}"')


class Hub:
    def __init__(self):
        self.commits, self.refs = {}, {}
        self.seen, self.sent = [], []
        self.token = None  # that the hub demands
        self.statuses = []  # for the next requests; each may be (status, headers)
        self.stale_tokens = []  # Authorization headers that are refused even for public files
        self.tampered = {}  # what is sent in place of a file
        self.listed = {}  # what the tree API says of a file in place of the truth
        self.honours_ranges = True
        self.deliver = lambda content: [content]  # a large file's pieces; it may stall or stop

    def publish(self, repository, files, branch="main", commit=None):
        commit = commit or hashlib.sha1(f"{len(self.commits)}".encode()).hexdigest()
        self.commits[repository, commit] = files
        self.refs[repository, branch] = commit
        return commit

    def download_with_python(self, repository):
        """Into `self.cache`. Gives the snapshot's folder."""
        folder = snapshot_download(repository, cache_dir=self.cache, endpoint=self.url, token=False)
        return Path(folder)

    def download_one_by_one(self, repository, names):
        """As transformers does, with no list of the files. Gives the snapshot's folder."""
        options = {"cache_dir": self.cache, "endpoint": self.url, "token": False}
        for name in names:
            with contextlib.suppress(EntryNotFoundError):
                hf_hub_download(repository, name, **options)
        [folder] = self.cache.glob(f"models--{repository.replace('/', '--')}/snapshots/*")
        return folder

    def describe(self, path, content):
        item = {"type": "file", "path": path, "size": len(content), "oid": file_hash(path, content)}
        if is_large(path):
            lfs = {"oid": item["oid"], "size": len(content), "pointerSize": 132}
            item |= {"oid": "0" * 40, "lfs": lfs}
        return item | self.listed.get(path, {})


@contextlib.contextmanager
def _listening(hub, name, host, certificate):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hub, server.name = hub, name
        if certificate:
            serve_tls(server, certificate)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://{host}:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def mock_hub(certificate=None):
    """With a certificate the hub speaks TLS; its storage never does."""
    hub = Hub()
    with (
        _listening(hub, "hub", "127.0.0.1", certificate) as hub.url,
        _listening(hub, "storage", "localhost", None) as hub.storage_url,
    ):
        yield hub
