"""A running service, with workers that a test drives one request at a time."""

import time
from dataclasses import dataclass, replace

import httpx

from fp8matrix.core import protocol
from fp8matrix.core.protocol import Assignment, Completion, Offer, OfferedTarget
from fp8matrix.core.results import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.runs import SUITE_VERSION, Environment, Report
from fp8matrix.service.schemas import Scope
from fp8matrix.service.store import tokens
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
    return Offer(name=name, gpus=[], targets=[offered])


def report_on(request, offered, **changes):
    """A report in which every op is as good as the offer's evidence allows, except for `changes`."""
    (arch,) = request.archs
    evidence = offered.target(request.target).evidence[arch]
    ran = evidence is not Evidence.COMPILED
    verdict, depth = (Verdict.PASS, Depth.FULL) if ran else (Verdict.REACHABLE, None)
    results = tuple(
        replace(Result(request.target, op.id, arch, evidence, verdict, depth=depth), **changes)
        for op in catalog.select(request.ops, request.suites)
    )
    environment = Environment(
        SUITE_VERSION, request.seed, gpu=f"GPU of {offered.name}", gpu_uuid=offered.name
    )
    return Report(request.target, offered.target(request.target).version, environment, results)


def refusal(reply, status):
    assert reply.status_code == status, reply.text
    assert set(reply.json()["error"]) == {"code", "message"}
    return reply.json()["error"]["message"]


def eventually(condition, patience_s=120):
    """Waits for a true value, and returns it. The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Lab:
    def __init__(self, database, url):
        self.database = database
        self.url = url
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.submitter = self.headers("submitter", Scope.SUBMIT)

    def headers(self, name, *scopes):
        return {"Authorization": f"Bearer {tokens.create(self.database, name, scopes)}", **VERSION_HEADERS}

    def get(self, path, **params):
        return self.http.get(path, params=params or None).raise_for_status().json()

    def join(self, *args, **kwargs):
        return self.join_with(offer(*args, **kwargs))

    def join_with(self, offered):
        headers = self.headers(offered.name, Scope.WORKER)
        reply = self.http.post("/api/v1/workers", json=offered.model_dump(), headers=headers)
        return Worker(self, offered, headers, reply.raise_for_status().json()["worker"])

    def post_run(self, **request):
        body = {"target": "kernels", "archs": ["sm_86"], "ops": [OP], **request}
        return self.http.post("/api/v1/runs", json=body, headers=self.submitter)

    def submit(self, **request):
        return self.post_run(**request).raise_for_status().json()["url"]

    def job(self, run_url):
        (job,) = self.get(run_url)["jobs"]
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

    def claim(self, wait_s=0):
        claimed = self.post(f"/workers/{self.id}/claim", params={"wait_s": wait_s}).raise_for_status().json()
        return claimed and Assignment.model_validate(claimed)

    def send(self, action, job, **more):
        return self.post(
            f"/jobs/{job.job}/{action}", json={"worker": self.id, "attempt": job.attempt, **more}
        )

    def report(self, job, report=None, **changes):
        report = report or report_on(job.request, self.offer, **changes)
        completion = Completion(worker=self.id, attempt=job.attempt, report=report)
        return self.post(f"/jobs/{job.job}/report", json=completion.model_dump(mode="json"))

    def drain(self, **changes):
        while job := self.claim():
            self.report(job, **changes).raise_for_status()

    def leave(self):
        self.lab.http.delete(f"/api/v1/workers/{self.id}", headers=self.headers).raise_for_status()
