"""A registered repository, and workers whose verdicts are written in the kernel set's source."""

import tarfile
import tomllib
from io import BytesIO

import pytest
from sqlalchemy import func, select

from fp8matrix.core.results.result import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.results.runs import SUITE_VERSION, Environment, Report
from fp8matrix.service.ci.checks import reading
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.ci.repository import addresses, repositories
from fp8matrix.service.common.access import OPERATOR
from fp8matrix.service.common.check_schemas import OPEN
from fp8matrix.service.db.ci_tables import WorkRow
from fp8matrix.service.db.tables import BundleRow
from fp8matrix.service.queue import runs
from tests.service.ci.forge import TOKEN
from tests.service.lab import eventually, offer

NAME = "mine"
UP, DOWN = "cast.f32.e4m3fn", "cast.e4m3fn.f32"
PATIENCE_S = 60


def manifest(ops=(UP, DOWN), archs=("sm_75", "sm_86"), more=""):
    entry = f'[[kernel]]\nops = {list(ops)}\nsymbol = "cast"\nargs = ["x", "out", "numel:u64"]\n'
    return {"fp8matrix.toml": f'name = "mine"\nsources = ["*.cu"]\narchs = {list(archs)}\n{more}\n{entry}'}


def source(*lines):
    """A line such as `wrong OP` or `error OP` gives that op that verdict wherever it runs.

    With `wrong on NAME OP`, only that worker finds it wrong.
    """
    return {"cast.cu": "".join(f"// {line}\n" for line in lines)}


CLEAN = manifest() | source()


def answer(worker, job):
    with worker.lab.database.read() as session:
        data = session.get_one(BundleRow, job.bundle).data
    with tarfile.open(fileobj=BytesIO(data)) as archive:
        text, listed = (archive.extractfile(name).read().decode() for name in ("cast.cu", "fp8matrix.toml"))
    if "// unusable" in text:
        return worker.send("failure", job, message="the pattern matches nothing.", is_rejection=True)
    (arch,), target = job.request.archs, job.request.target
    evidence = worker.offer.stacks["cuda"][arch]

    def result(op):
        if f"// error {op}" in text:
            return Result(target, op, arch, evidence, Verdict.ERROR, message="Out of memory.")
        if evidence is Evidence.COMPILED:
            return Result(target, op, arch, evidence, Verdict.REACHABLE)
        if f"// wrong {op}" in text or f"// wrong on {worker.offer.name} {op}" in text:
            return Result(
                target, op, arch, evidence, Verdict.WRONG, (Cause.ROUNDING,), text, depth=Depth.FULL
            )
        return Result(target, op, arch, evidence, Verdict.PASS, depth=Depth.FULL)

    results = tuple(map(result, tomllib.loads(listed)["kernel"][0]["ops"]))
    environment = Environment(
        SUITE_VERSION, job.request.seed, gpu_uuid=worker.offer.name, compiler=worker.offer.toolchain
    )
    return worker.report(job, Report(target, job.bundle[:12], environment, results))


class Project:
    def __init__(self, lab, forge, secret=None):
        self.lab, self.forge, self.database = lab, forge, lab.database
        self.commit = forge.repository.commit
        place = addresses.place(forge.url, forge.NAME, None, None, "fp8matrix.toml")
        self.secret = secret or repositories.add(lab.database, NAME, place, TOKEN).secret
        self.workers = []

    def post(self, event, secret=None, name=NAME, **options):
        body, headers = self.forge.signed(event, secret or self.secret, **options)
        return self.lab.http.post(f"/api/v1/webhooks/{self.forge.NAME}/{name}", content=body, headers=headers)

    def deliver(self, event, **options):
        return self.post(event, **options).raise_for_status().json()

    def push(self, *arguments, **options):
        return self.deliver(self.forge.push(*arguments, **options))["check"]

    def pull(self, *arguments, **options):
        return self.deliver(self.forge.pull(*arguments, **options))["check"]

    def join(self, name="gpu", toolchain="nvcc 13", **evidence):
        offered = offer(name, **evidence).model_copy(update={"toolchain": toolchain})
        self.workers.append(self.lab.join_with(offered))
        return self.workers[-1]

    def leave(self, worker):
        self.workers.remove(worker)
        worker.leave()

    def work(self):
        for worker in self.workers:
            while job := worker.claim():
                answer(worker, job).raise_for_status()

    def check(self, check_id):
        return reading.get(self.database, OPERATOR, check_id)

    def is_idle(self):
        with self.database.read() as session:
            return not session.scalar(select(func.count()).select_from(WorkRow))

    def settle(self):
        """Waits until the service has nothing left to do. The workers do nothing meanwhile."""
        eventually(self.is_idle, PATIENCE_S)

    def verdict(self, check_id):
        """Lets the workers work until the check has ended, and the forge has been told."""
        eventually(lambda: self.work() or self.check(check_id).state not in OPEN, PATIENCE_S)
        self.settle()
        return self.check(check_id)

    def status(self, commit, kind="push"):
        return self.forge.history(commit, kind)[-1]

    def shown(self):
        """The commit that the matrix shows."""
        listed = self.lab.get("/api/v1/targets", self.lab.submitter)["targets"]
        return next(each["revision"] for each in listed if each["name"] == NAME)

    def runs(self):
        return runs.latest(self.database, OPERATOR, 200).runs

    def deliveries(self, kind=None):
        listed = deliveries.latest(self.database, OPERATOR, limit=500).deliveries
        return [each for each in listed if kind in (None, each.kind)]


# Each forge and each engine once. Nothing in the one depends on the other.
on_both = pytest.mark.parametrize(
    ("forge", "database_url"), [("github", "sqlite"), ("gitlab", "postgresql")], indirect=True
)
on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
