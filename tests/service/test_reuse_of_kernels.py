"""The service lets a worker reuse its kernels' passes only in a version's first run."""

from tests.service.lab import bundle_of


def test_only_a_new_version_that_asks_for_it_may_reuse(lab, tmp_path):
    worker = lab.join()

    def may_reuse(text, **options):
        version = lab.upload("mine", bundle_of(tmp_path, text).data).json()["version"]
        lab.submit(target="mine", version=version, **options)
        worker.report(job := worker.claim()).raise_for_status()
        return job.request.reuse

    assert [may_reuse("a"), may_reuse("a", seed=9), may_reuse("b", reuse=False)] == [True, False, False]


def test_a_job_that_has_run_before_does_not_reuse_beside_a_new_one(lab, tmp_path):
    worker = lab.join()
    version = lab.upload("mine", bundle_of(tmp_path).data).json()["version"]
    lab.submit(target="mine", version=version, archs=["sm_86"])
    worker.report(worker.claim()).raise_for_status()
    lab.submit(target="mine", version=version, archs=["sm_75", "sm_86"], seed=9)
    held = [(job.request.archs, job.request.reuse) for job in worker.claim(most=64).each()]
    assert held == [(("sm_75",), False), (("sm_86",), False)]
