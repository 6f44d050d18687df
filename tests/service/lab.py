"""A running service, with workers that a test drives one request at a time."""

import time
from dataclasses import dataclass, replace

import httpx
from fastapi.routing import iter_route_contexts

from fp8matrix.core.bundle import pack
from fp8matrix.core.fleet import protocol
from fp8matrix.core.fleet.protocol import Assignment, Completion, Offer, OfferedTarget
from fp8matrix.core.results.result import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.results.runs import SUITE_VERSION, Environment, Report
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import tokens
from fp8matrix.service.web.app import create_app
from fp8matrix.suites import catalog

OP = "cast.f32.e4m3fn"
VERSION = "1.0+aa"
WRONG = {"verdict": Verdict.WRONG, "causes": (Cause.ROUNDING,)}
VERSION_HEADERS = {
    protocol.PROTOCOL_HEADER: str(protocol.PROTOCOL_VERSION),
    protocol.SUITE_HEADER: str(SUITE_VERSION),
}


def offer(name="box", version=VERSION, target="kernels", defaults=("sm_75", "sm_86"), **archs):
    evidence = archs or {"sm_75": "forwarded", "sm_86": "native"}
    offered = OfferedTarget(name=target, version=version, archs=list(defaults), evidence=evidence)
    return Offer(name=name, gpus=[], targets=[offered], stacks={"cuda": evidence}, toolchain="nvcc 13")


def report_on(request, offered, bundle=None, version=None, **changes):
    """A report in which every op is as good as the offer's evidence allows, except for `changes`."""
    own = [
        each for each in offered.targets if each.name == request.target and version in (None, each.version)
    ]

    def good(op, arch):
        evidence = (offered.stacks["cuda"] if bundle else own[0].evidence)[arch]
        ran = evidence is not Evidence.COMPILED
        verdict, depth = (Verdict.PASS, Depth.FULL) if ran else (Verdict.REACHABLE, None)
        return Result(request.target, op.id, arch, evidence, verdict, depth=depth)

    ops = catalog.OPS.select(request.ops, request.suites)
    results = tuple(replace(good(op, arch), **changes) for arch in request.archs for op in ops)
    environment = Environment(
        SUITE_VERSION, request.seed, gpu=f"GPU of {offered.name}", gpu_uuid=offered.name
    )
    version = bundle[:12] if bundle else own[0].version
    return Report(request.target, version, environment, results)


def bundle_of(folder, source="", more='archs = ["sm_75", "sm_86"]'):
    """Of a kernel set with one cast. Each `source` gives another version."""
    folder.mkdir(exist_ok=True)
    (folder / "cast.cu").write_text(source)
    entry = f'[[kernel]]\nops = ["{OP}"]\nsymbol = "cast"\nargs = ["x", "out", "numel:u64"]\n'
    (folder / "fp8matrix.toml").write_text(f'name = "mine"\nsources = ["*.cu"]\n{more}\n{entry}')
    return pack(folder / "fp8matrix.toml", folder)


def refusal(reply, status):
    assert reply.status_code == status, reply.text
    assert set(reply.json()["error"]) == {"code", "message"}
    return reply.json()["error"]["message"]


def within(old, new):
    """`new` without the fields that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(value, new[key]) for key, value in old.items() if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def eventually(condition, patience_s=120, longest_pause_s=0.2):
    """Waits for a true value, and returns it. The patience only keeps a broken test from hanging."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience_s, "it never happened"
        time.sleep(min(0.02 + waited / 10, longest_pause_s))  # Asking takes time from what is waited for.
    return value


class Lab:
    def __init__(self, database, url):
        self.database = database
        self.url = url
        # It speaks plain HTTP, and loading the authorities takes longer than most tests' requests.
        self.http = httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60)
        self.submitter = self.headers("submitter", Scope.SUBMIT)

    def headers(self, name, *scopes, projects=()):
        secret = tokens.create(self.database, name, scopes, projects)
        return {"Authorization": f"Bearer {secret}", **VERSION_HEADERS}

    def get(self, path, headers=None, **params):
        return self.http.get(path, params=params or None, headers=headers).raise_for_status().json()

    def routes(self):
        """Every method and path, those that OpenAPI leaves out too."""
        routes = iter_route_contexts(create_app(self.database).routes)
        return [
            (method, route.path) for route in routes for method in route.methods or () if method != "HEAD"
        ]

    def upload(self, project, data, headers=None):
        return self.http.post(
            f"/api/v1/projects/{project}/bundles", content=data, headers=headers or self.submitter
        )

    def join(self, *args, **kwargs):
        return self.join_with(offer(*args, **kwargs))

    def join_with(self, offered, projects=()):
        headers = self.headers(offered.name, Scope.WORKER, projects=projects)
        reply = self.http.post("/api/v1/workers", json=offered.model_dump(), headers=headers)
        return Worker(self, offered, headers, reply.raise_for_status().json()["worker"])

    def post_run(self, **request):
        body = {"target": "kernels", "archs": ["sm_86"], "ops": [OP], **request}
        return self.http.post("/api/v1/runs", json=body, headers=self.submitter)

    def submit(self, **request):
        return self.post_run(**request).raise_for_status().json()["url"]

    def job(self, run_url):
        (job,) = self.get(run_url, self.submitter)["jobs"]
        return job

    def cells(self, **params):
        return self.get("/api/v1/matrix", **params)["cells"]


@dataclass
class Worker:
    lab: Lab
    offer: Offer
    headers: dict
    id: int

    def post(self, path, **arguments):
        return self.lab.http.post(f"/api/v1{path}", headers=self.headers, **arguments)

    def claim(self, wait_s=0, **more):
        claimed = (
            self.post(f"/workers/{self.id}/claim", params={"wait_s": wait_s, **more})
            .raise_for_status()
            .json()
        )
        return claimed and Assignment.model_validate(claimed)

    def send(self, action, job, **more):
        return self.post(
            f"/jobs/{job.job}/{action}", json={"worker": self.id, "attempt": job.attempt, **more}
        )

    def report(self, job, report=None, **changes):
        report = report or report_on(job.request, self.offer, job.bundle, job.version, **changes)
        completion = Completion(worker=self.id, attempt=job.attempt, report=report)
        return self.post(f"/jobs/{job.job}/report", json=completion.model_dump(mode="json"))

    def drain(self, **changes):
        while job := self.claim():
            self.report(job, **changes).raise_for_status()

    def leave(self):
        self.lab.http.delete(f"/api/v1/workers/{self.id}", headers=self.headers).raise_for_status()
