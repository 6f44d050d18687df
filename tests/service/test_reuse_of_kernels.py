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
