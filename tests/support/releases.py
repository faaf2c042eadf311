"""Stand-ins for Ollama's releases, its program and Homebrew."""

import hashlib
import io
import sys
import tarfile

from rlm_core.testing import JsonServer, Raw

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# It notes its process id, and keeps its models and the names it was asked to pull, in its home.
OLLAMA = r"""
import json, os, sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

home = Path(os.environ["HOME"])
if sys.argv[1] == "--version":
    sys.exit(print("ollama version is 0.1.0"))

def note(name, line):
    with open(home / name, "a") as file:
        print(line, file=file)

note("pids", os.getpid())
if os.environ.get("FAKE_SERVE") == "crash":
    sys.exit("Error: no usable backend")
if os.environ.get("FAKE_SERVE") == "mute":
    time.sleep(120)
(home / ".ollama/models/blobs").mkdir(parents=True, exist_ok=True)
(home / "models").touch()

class Handler(BaseHTTPRequestHandler):
    def say(self, *events, status=None):
        if status:
            self.send_response(status)
            self.end_headers()
        for event in events:
            self.wfile.write(json.dumps(event).encode() + b"\n")

    def do_GET(self):
        models = [{"name": name} for name in (home / "models").read_text().split()]
        replies = {"/api/tags": {"models": models}, "/api/version": {"version": "0.1.0"}}
        self.say(replies[self.path], status=200)

    def do_POST(self):
        model = json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]
        if self.path == "/api/show":
            kind = "embedding" if "embed" in model else "completion"
            return self.say({"capabilities": [kind]}, status=200)
        note("pulls", model)
        if model == "refused":
            return self.say({"error": "invalid model name"}, status=400)
        self.say({"status": "pulling manifest"}, status=200)
        if model == "unknown":
            return self.say({"error": "pull model manifest: file does not exist"})
        layer = {"status": "pulling a", "digest": "a", "total": 10**18 if model == "huge" else 900}
        self.say(layer, layer | {"completed": 300})
        while model == "slow" and not (home / "go").exists():
            time.sleep(0.02)
        if model == "broken":
            return self.say({"error": "max retries exceeded"})
        if model in ("cut", "huge"):
            return None
        note("models", model if ":" in model else model + ":latest")
        last = {"status": "pulling b", "digest": "b", "total": 100, "completed": 100}
        self.say(layer | {"completed": 900}, last, {"status": "success"})

host, _, port = os.environ["OLLAMA_HOST"].removeprefix("http://").partition(":")
print("Listening on", host, flush=True)
ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
"""

BREW = r"""
import os, shutil, subprocess, sys, time
from pathlib import Path

home, keg = Path(os.environ["HOME"]), Path(sys.argv[0]).parent.parent / "opt/ollama"
words, fault = " ".join(sys.argv[1:]), os.environ.get("FAKE_BREW")
with open(home / "brewed", "a") as file:
    print(words, file=file)
if words == "install --formula ollama":
    (keg / "bin").mkdir(parents=True)
    shutil.copy(Path(sys.argv[0]).with_name("bottle"), keg / "bin/ollama")
    if fault == "link":
        sys.exit("Error: The `brew link` step did not complete successfully")
    if fault == "slow":
        time.sleep(120)
elif words == "uninstall --formula ollama":
    shutil.rmtree(keg)
elif words == "services restart ollama" and fault != "service":
    quiet = subprocess.DEVNULL
    subprocess.Popen([keg / "bin/ollama", "serve"], stdout=quiet, stderr=quiet)
"""


def script(source):
    return f"#!{sys.executable} -IS\n{source}".encode()


def write_program(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(script(source))
    path.chmod(0o755)
    return path


def archive(name, files):
    """A file's content is bytes, or the text of a symbolic link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz" if name.endswith(".tgz") else "w") as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size, member.mode = len(content), 0o755
                tar.addfile(member, io.BytesIO(content))
    return zstd.compress(packed.getvalue()) if name.endswith(".zst") else packed.getvalue()


class Releases(JsonServer):
    """`fault` is cut, stall or huge. Once asked, `latest` becomes `next`."""

    def __init__(self):
        super().__init__(self.route)
        self.url += "/releases/latest/download"
        self.files = {}
        self.latest, self.next, self.fault = "v1", None, None

    def route(self, path, _):
        """Redirects as GitHub does: from "latest" to the release, and from there to storage."""
        *_, kind, version, name = path.split("/")
        if kind == "latest":
            version, self.latest = self.latest, self.next or self.latest
            return Raw(302, headers={"location": f"/releases/download/{version}/{name}"})
        if (version, name) not in self.files:
            return Raw(404)
        if kind == "download":
            return Raw(302, headers={"location": f"/storage/{version}/{name}"})
        data = self.files[version, name]
        if not self.fault or name == "sha256sum.txt":
            return Raw(200, data)
        headers = {
            "content-length": 10**17 if self.fault == "huge" else len(data),
            "connection": "close" if self.fault == "cut" else "keep-alive",
        }
        return Raw(200, data[: len(data) // 2], headers)

    def publish(self, archives, version="v1"):
        sums = [
            f"{hashlib.sha256(data).hexdigest()}  ./{name}\n" for name, data in archives.items()
        ]
        for name, data in (archives | {"sha256sum.txt": "".join(sums).encode()}).items():
            self.files[version, name] = data

    @property
    def downloads(self):
        paths = [path for path, _ in self.requests]
        return [path for path in paths if path.startswith("/storage") and "ollama-" in path]
