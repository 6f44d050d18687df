"""A stand-in for GitHub and GitLab on loopback: a private repository, and an API with their rules."""

import base64
import hashlib
import hmac
import itertools
import json
import os
import re
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit
from uuid import uuid4

from fp8matrix.service.web.listener import LOOPBACK

TOKEN = "forge-token-5f2a9c"
ZERO = "0" * 40

_GIT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "a@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments, stdin=None):
        command = ["git", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=_GIT, check=True, capture_output=True, input=stdin
        )
        return done.stdout.decode().strip()

    def commit(self, files, branch="main", on=None, modes=None):
        """Puts a commit on the branch. A file whose text is None is deleted."""
        ref = branch if branch.startswith("refs/") else f"refs/heads/{branch}"
        parent = on or self.git("for-each-ref", "--format=%(objectname)", ref)
        self.git("read-tree", parent or "--empty")
        for name, text in files.items():
            if text is None:
                self.git("update-index", "--force-remove", name)
                continue
            mode = (modes or {}).get(name, "100644")
            blob = text if mode == "160000" else self.git("hash-object", "-w", "--stdin", stdin=text.encode())
            self.git("update-index", "--add", "--cacheinfo", f"{mode},{blob},{name}")
        parents = ["-p", parent] if parent else []
        commit = self.git("commit-tree", self.git("write-tree"), *parents, "-m", uuid4().hex)
        self.git("update-ref", ref, commit)
        return commit


class Server(ThreadingHTTPServer):
    """`answer` takes a request and its body, and gives a status, headers and a body."""

    def __init__(self, answer, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                status, headers, body = answer(
                    self, self.rfile.read(int(self.headers["Content-Length"] or 0))
                )
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(data)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = respond

            def log_message(self, *_arguments):
                pass

        super().__init__((LOOPBACK, 0), Handler)
        self.url = f"http{'s' * bool(tls)}://{LOOPBACK}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def handle_error(self, request, client_address):
        """A client that was killed has hung up."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self.shutdown()
        self.server_close()


def _page(items, query):
    size, page = min(100, int(query["per_page"][0])), int(query.get("page", [1])[0])
    return items[(page - 1) * size : page * size]


class Forge:
    def __init__(self, folder, tls=None):
        self.repository = Repository(folder / "team" / "kernels.git")
        self.server = Server(self._answer, tls)
        self.url = f"{self.server.url}/team/kernels.git"
        self.statuses = []  # As they were applied.
        self.comments = []
        self.pulls = {}  # By number, as the API gives them. Making an event changes one, delivered or not.
        self.pipelines = []  # GitLab's.
        self.violations = []  # Requests that the real one would refuse.
        self.fetches = 0
        self.is_git_down = False
        self.interfere = lambda body: None  # It may hold a status up, or answer in the forge's place.
        began = datetime.now(UTC) - timedelta(days=1)
        self._times = (began + timedelta(seconds=n) for n in itertools.count())

    def history(self, commit, kind):
        return [each for each in self.statuses if each["commit"] == commit and each["context"].endswith(kind)]

    def _answer(self, request, body):
        url = urlsplit(request.path)
        if url.path.startswith("/team/"):
            return self._serve_git(request, url, body)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": f"Bad credentials: {request.headers['Authorization']}"}
        path, fields = url.path.removeprefix(self.API), json.loads(body or "{}")
        if (found := re.fullmatch(r"/statuses/([0-9a-f]{40})", path)) and request.command == "POST":
            return self.interfere(fields) or self._set_status(found[1], fields)
        if len(fields.get("body", "")) > self.LONGEST_COMMENT:
            return self._violation("the body is too long")
        if found := re.fullmatch(self.COMMENTS, path):
            return self._list_or_add(request.command, int(found[1]), parse_qs(url.query), fields)
        if found := re.fullmatch(self.EDIT, f"{request.command} {path}"):
            self.comments[int(found[1])].update(fields)
            return 200, {}, {}
        if request.command == "GET" and (found := self._get(path, parse_qs(url.query))) is not None:
            return 200, {}, found
        return self._violation(f"no route for {request.command} {url.path}")

    def _get(self, path, query):
        if path == self.PULLS:
            listed = (self.pulls[number] for number in sorted(self.pulls, reverse=True))
            return _page([each for each in listed if [each["state"]] == query["state"]], query)
        found = re.fullmatch(rf"{self.PULLS}/(\d+)", path)
        return found and self.pulls[int(found[1])]

    def _list_or_add(self, method, pull, query, fields):
        if method == "POST":
            self.comments.append({"id": len(self.comments), "pull": pull, **fields})
            return 201, {}, self.comments[-1]
        listed = [each for each in self.comments if each["pull"] == pull]
        return 200, {}, _page(self._in_order(listed, query), query)

    def _violation(self, message):
        self.violations.append(message)
        return 422, {}, {"message": message}

    def _serve_git(self, request, url, body):
        login = base64.b64encode(f"{self.GIT_USER}:{TOKEN}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {login}":
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        if self.is_git_down:
            return 503, {}, b""
        self.fetches += 1
        variables = {
            "GIT_PROJECT_ROOT": str(self.repository.folder.parents[1]),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
        }
        done = subprocess.run(["git", "http-backend"], env=_GIT | variables, input=body, capture_output=True)
        head, _, data = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, data


class GitHub(Forge):
    NAME, GIT_USER, API = "github", "x-access-token", "/api/v3/repos/team/kernels"
    COMMENTS, EDIT, LONGEST_COMMENT = r"/issues/(\d+)/comments", r"PATCH /issues/comments/(\d+)", 65_536
    SUCCESS, FAILURE, ERROR = "success", "failure", "error"
    PULLS = "/pulls"

    def _in_order(self, comments, query):
        return comments

    def _set_status(self, commit, fields):
        if fields["state"] not in ("pending", "success", "failure", "error"):
            return self._violation("state is not included in the list")
        if len(fields["description"]) > 140 or max(fields["description"]) > "\uffff":
            return self._violation("description is too long, or has 4-byte Unicode")
        self.statuses.append({"commit": commit, **fields})
        return 201, {}, {}

    def signed(self, event, secret, key=None, is_form=False):
        name, payload = event
        body = (urlencode({"payload": json.dumps(payload)}) if is_form else json.dumps(payload)).encode()
        return body, {
            "Content-Type": "application/x-www-form-urlencoded" if is_form else "application/json",
            "X-GitHub-Event": name,
            "X-GitHub-Delivery": key or str(uuid4()),
            "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}",
        }

    def push(self, commit, before=ZERO, ref="refs/heads/main", tag_object=None):
        head = None if commit == ZERO else {"id": commit}
        payload = {"ref": ref, "before": before, "after": tag_object or commit, "head_commit": head}
        return "push", {
            **payload,
            "deleted": not head,
            "repository": {"clone_url": f"{self.server.url}/other"},
        }

    def pull(self, commit, number=1, before=None, base="main", is_fork=False, is_closed=False):
        request = {
            "number": number,
            "state": "closed" if is_closed else "open",
            "updated_at": f"{next(self._times):%Y-%m-%dT%H:%M:%SZ}",
            "head": {"ref": "topic", "sha": commit, "repo": {"id": 2 if is_fork else 1}},
            "base": {"ref": base, "repo": {"id": 1}},
        }
        self.pulls[number] = request
        action = "closed" if is_closed else "synchronize" if before else "opened"
        return "pull_request", {
            "action": action,
            "pull_request": request,
            **({"before": before} if before else {}),
        }


class GitLab(Forge):
    NAME, GIT_USER, API = "gitlab", "oauth2", "/api/v4/projects/team%2Fkernels"
    COMMENTS, EDIT = r"/merge_requests/(\d+)/notes", r"PUT /merge_requests/\d+/notes/(\d+)"
    LONGEST_COMMENT = 1_000_000
    SUCCESS, FAILURE, ERROR = "success", "failed", "canceled"
    PULLS, PROJECT, FORK = "/merge_requests", 1, 2

    def add_pipeline(self, sha, ref, source="push", pull=None, project=PROJECT):
        """One whose own jobs have passed. Returns the event that tells of it."""
        made = {
            "id": len(self.pipelines) + 1,
            "project_id": project,
            "sha": sha,
            "ref": ref,
            "source": source,
        }
        self.pipelines.append(made | {"pull": pull, "jobs": {}})
        told = {"object_attributes": made | {"status": "running"}, "merge_request": pull and {"iid": pull}}
        return "Pipeline Hook", {"object_kind": "pipeline", **told}

    def add_merge_pipeline(self, pull, merged=False, **options):
        """On the request's commit, or with `merged` on its merge into the target."""
        sha, target = self.pulls[pull]["sha"], self.pulls[pull]["target_branch"]
        if merged:
            sha = self.repository.git(
                "commit-tree", f"{sha}^{{tree}}", "-p", target, "-p", sha, "-m", "Merge"
            )
        ref = f"refs/merge-requests/{pull}/{'merge' if merged else 'head'}"
        return self.add_pipeline(sha, ref, "merge_request_event", pull, **options)

    def state_of(self, pipeline):
        states = {"success", *pipeline["jobs"].values()}
        return next(
            each for each in ("running", "pending", "failed", "canceled", "success") if each in states
        )

    def may_merge(self, pull):
        """With "Pipelines must succeed". Only the head pipeline counts."""
        sha = self.pulls[pull]["sha"]
        of_commit = (
            each for each in self._pipelines_of(pull) if sha in (each["sha"], *self._parents(each["sha"])[1:])
        )
        return (head := next(of_commit, None)) is not None and self.state_of(head) == "success"

    def _pipelines_of(self, pull):
        """A merge request's own come before those of its branch, however new those are."""
        request = self.pulls[pull]
        branch = request["source_project_id"], request["source_branch"]
        own = [each for each in self.pipelines if each["pull"] == pull]
        return [
            *own[::-1],
            *(each for each in self.pipelines[::-1] if (each["project_id"], each["ref"]) == branch),
        ]

    def _parents(self, sha):
        return self.repository.git("rev-parse", f"{sha}^@").split()

    def _get(self, path, query):
        if not path:
            return {"id": self.PROJECT}
        if found := re.fullmatch(r"/repository/commits/([0-9a-f]{40})", path):
            return {"parent_ids": self._parents(found[1])}
        if found := re.fullmatch(r"/merge_requests/(\d+)/pipelines", path):
            return [
                {name: each[name] for name in ("id", "project_id", "sha", "ref")}
                | {"status": self.state_of(each)}
                for each in _page(self._pipelines_of(int(found[1])), query)
            ]
        return super()._get(path, query)

    def _in_order(self, comments, query):
        return comments if query.get("sort") == ["asc"] else comments[::-1]

    def _set_status(self, commit, fields):
        if fields["state"] not in ("pending", "running", "success", "failed", "canceled", "skipped"):
            return self._violation("state does not have a valid value")
        if max(len(fields["description"]), len(fields["target_url"])) > 255 or not fields["ref"]:
            return self._violation("a text is too long, or there is no ref")
        matching = [
            each
            for each in self.pipelines
            if (each["project_id"], each["sha"], each["ref"]) == (self.PROJECT, commit, fields["ref"])
            and fields.get("pipeline_id") in (None, each["id"])
        ]
        if not matching and "pipeline_id" in fields:
            return self._violation("Pipeline for pipeline_id, sha and ref Not Found")
        if not matching:
            self.add_pipeline(commit, fields["ref"], "external")
        jobs = (matching or self.pipelines)[-1]["jobs"]
        if (last := jobs.get(fields["name"]), fields["state"]) in (
            ("pending", "pending"),
            ("running", "pending"),
            ("running", "running"),
        ):
            return 400, {}, {"message": f"Cannot transition status via :enqueue from :{last}"}
        jobs[fields["name"]] = fields["state"]
        self.statuses.append({"commit": commit, "context": fields["name"], **fields})
        return 201, {}, {}

    def signed(self, event, secret, key=None, is_form=False):
        name, payload = event
        body = urlencode({"payload": json.dumps(payload)}) if is_form else json.dumps(payload)
        headers = {"X-Gitlab-Event": name, "X-Gitlab-Token": secret, "Idempotency-Key": key or str(uuid4())}
        return body.encode(), {**headers, "X-Gitlab-Event-UUID": "shared"}

    def push(self, commit, before=ZERO, ref="refs/heads/main", tag_object=None):
        kind = "tag_push" if ref.startswith("refs/tags/") else "push"
        payload = {"object_kind": kind, "ref": ref, "before": before, "after": tag_object or commit}
        project = {"git_http_url": f"{self.server.url}/other"}
        return "Push Hook", {
            **payload,
            "checkout_sha": None if commit == ZERO else commit,
            "project": project,
        }

    def pull(self, commit, number=1, before=None, base="main", is_fork=False, is_closed=False):
        request = {
            "iid": number,
            "action": "close" if is_closed else "update" if before else "open",
            "state": "closed" if is_closed else "opened",
            "updated_at": f"{(now := next(self._times)):%Y-%m-%d %H:%M:%S} UTC",
            "last_commit": {"id": commit},
            "source_branch": "topic",
            "target_branch": base,
            "source_project_id": 2 if is_fork else 1,
            "target_project_id": 1,
            **({"oldrev": before} if before else {}),
        }
        shared = {name: request[name] for name in request.keys() - {"action", "last_commit", "oldrev"}}
        self.pulls[number] = shared | {"sha": commit, "updated_at": f"{now:%Y-%m-%dT%H:%M:%S}.000Z"}
        return "Merge Request Hook", {"object_kind": "merge_request", "object_attributes": request}
