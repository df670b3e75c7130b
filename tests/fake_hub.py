"""A Hugging Face Hub on loopback, as far as huggingface_hub's downloads use it, and GitHub's raw files."""

import hashlib
import io
import json
import re
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dynaeval.benchmarks.choice import release as choice
from dynaeval.benchmarks.dynamicvl import release as dynamicvl
from dynaeval.benchmarks.dynbench import release as dynbench

API = re.compile(r"/api/(?:model|dataset)s/([^/]+/[^/]+)(?:/(revision|tree|commits)/([^/]+))?")
FILE = re.compile(r"/(?:datasets/)?([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")


def files_of(folder):
    return {f.relative_to(folder).as_posix(): f.read_bytes() for f in Path(folder).rglob("*") if f.is_file()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@dataclass
class FakeHub:
    repositories: dict = field(default_factory=dict)  # name -> commit -> path -> bytes; the newest last
    raw: dict = field(default_factory=dict)  # path below /raw/ -> bytes
    gated: set = field(default_factory=set)
    failing: dict = field(default_factory=dict)  # path -> the status that its download gets
    cut: dict = field(default_factory=dict)  # path -> bytes sent before its download ends, once
    damaged: set = field(default_factory=set)
    down: bool = False
    fetched: list = field(default_factory=list)  # (path, first byte) of each download

    def publish(self, name, files, commit=""):
        commit += hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()[len(commit) :]
        self.repositories.setdefault(name, {})[commit] = files
        return commit

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.hub = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def environment(self, home):
        """For a process that must see only this hub."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(Path(home, "hub")),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "DYNAEVAL_GITHUB_RAW": f"{self.url}/raw",
        }


def tree_entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
    if path.endswith((".zip", ".safetensors")):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
    return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server.hub, urlsplit(self.path).path
        if hub.down:
            return self.send(503)
        if path.startswith("/raw/"):
            return self.send(200, hub.raw[path[5:]]) if path[5:] in hub.raw else self.send(404)
        if not (match := API.fullmatch(path) or FILE.fullmatch(path)):
            return self.send(404)
        name, action, revision = match.groups()[:3]
        if name not in hub.repositories:
            return self.send(401, headers={"X-Error-Code": "RepoNotFound"})
        commits = hub.repositories[name]
        commit = list(commits)[-1] if revision in (None, "main") else revision
        if commit not in commits:
            return self.send(404, headers={"X-Error-Code": "RevisionNotFound"})
        if action == "tree":
            return self.send(200, [tree_entry(*file) for file in commits[commit].items()])
        if action == "commits":
            made = {"authors": [], "date": "2025-01-01T00:00:00.000Z", "title": "", "message": ""}
            return self.send(200, [{"id": one, **made} for one in reversed(commits)])
        if action != "resolve":
            return self.send(200, {"id": name, "sha": commit})
        if name in hub.gated:  # as on the Hub, anyone may list a gated repository
            return self.send(401, headers={"X-Error-Code": "GatedRepo"})
        return self.send_file(hub, commit, commits[commit], unquote(match[4]))

    do_HEAD = do_GET

    def send_file(self, hub, commit, files, path):
        if path not in files:
            return self.send(404, headers={"X-Error-Code": "EntryNotFound"})
        content = files[path]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        if self.command == "HEAD":
            return self.send(200, content, headers)
        if path in hub.failing:
            return self.send(hub.failing[path])
        start = int(re.search(r"\d+", self.headers.get("Range", "0"))[0])
        hub.fetched.append((path, start))
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        body = (content[::-1] if path in hub.damaged else content)[start : hub.cut.pop(path, None)]
        return self.send(206 if start else 200, body, headers)


# Made-up files with the structure of the releases' own, and none of their words. Running one would fail.
MADE_UP_RELEASES = {
    dynamicvl.PROMPT_SOURCE: r"""
raise SystemExit("never run")
prompt_libs = dict(
    multi_choice="SERIES <image> {prompt} | {options_str} | SEVERAL",
    single_choice="SERIES <image> {prompt} | {options_str} | ONE",
    eco_assessment="ECO {prompt} | {options_str}",
    basic_change_report_qa="SERIES <image> COVERS",
    change_speed_report_qa="SERIES <image> RATES",
    regional_caption="BOX <image> REGION",
    dense_temporal_caption="SERIES <image> STORY",
)
class Questions:
    def __getitem__(self, at):
        video_prefix = "YEARS " + ", ".join([image_year[:4] for image_year in stamps]) + " END"
        content.append({"text": f"IN {image_year}="})
class Referring:
    prompt_template = "OLD <image> NEW <image> {prompt}"
    def __getitem__(self, at):
        ref_text = ref_text + "."
        ref_text += " MASK"
""",
    dynamicvl.JUDGE_SOURCE: "prompt_template = "
    + repr(
        {
            subset: f"GRADE {subset}: {{predicted_result}} AGAINST {{ground_truth_result}}"
            for subset in ("BCA-Report", "CSE-Report", "DTC", "RCC")
        }
    ),
    choice.SOURCE: r"""
SYSTEM_PROMPT_3 = "OF THREE\n"
SYSTEM_PROMPT_4 = "OF FOUR\n"
""",
    dynbench.SOURCE: r"""
def run_qa_task(question, options):
    if not options:
        base_question = question
    else:
        base_question = f"{question} | {options_text} | LETTER"
def stills(patches):
    video_prefix = "".join([f"STILL {i + 1} <image>\n" for i in range(len(patches))])
def thinkers():
    THINK_SYSTEM_PROMPT = "PONDER"
    format_prompt = " IN \\boxed{}"
""",
}


def publish_releases(hub):
    hub.raw |= {file.address: text.encode() for file, text in MADE_UP_RELEASES.items()}
