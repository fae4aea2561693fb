"""Choosing a GPU, living within its memory, and working beside other ranks."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.gpu import generate, run_case
from kubesvm import SVC
from kubesvm.backends import devices
from kubesvm.backends.cuda import device
from kubesvm.errors import InputError
from kubesvm.job.execution import execute
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm.job.plan import plan_job
from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Telemetry
from tests.cuda.standin import standing_in
from tests.solver.problems import problem
from tests.solver.ranks import on_ranks, restless, trained
from tests.solver.reference import assert_optimal, blobs, expand, gram, train, words

DEAR = (*blobs(2500, 100, overlap=0.6), 3, Kernel("rbf", 0.004))
MIB = 2**20


@pytest.fixture
def small_reserves():
    with patch.multiple(device, RESERVE=MIB // 4, LEAST_SCRATCH=2**15):
        yield


@pytest.mark.usefixtures("small_reserves")
@pytest.mark.parametrize(
    "job", [DEAR, (*words(2500, 5000, entries=60), 3, Kernel("rbf", 0.5))], ids=["dense", "sparse"]
)
def test_tiles_and_the_cache_shrink_to_fit(job):
    cached = []
    for memory in 5 * MIB, 500 * MIB:
        telemetry = Telemetry()
        with standing_in(memory) as standin:  # which raises if it is overdrawn
            assert_optimal(train(*job, telemetry=telemetry, device="cuda", working_set=128), *job)
        assert standin.used == 0
        cached.append(telemetry.cache_bytes)
    assert 0 < cached[0] < 3 * MIB < cached[1]


@pytest.mark.usefixtures("small_reserves")
def test_data_that_cannot_fit_is_refused_before_training():
    message = "2,500 samples in float32 need 3 MiB on GPU 0, where this rank has 2 MiB free"
    with standing_in(2 * MIB) as standin, pytest.raises(InputError, match=message):
        train(*DEAR, device="cuda")
    assert not standin.launches


CHOICES = {
    "small work": (devices.GPU_WORTH_CYCLES, 2**31, "cpu"),
    "large work": (1e6, 2**31, "cuda"),
    "large work that does not fit": (1e6, device.RESERVE + 5 * MIB, "cpu"),
}


@pytest.mark.parametrize(("worth", "memory", "expected"), CHOICES.values(), ids=CHOICES)
def test_auto(worth, memory, expected):
    telemetry = Telemetry()
    with standing_in(memory), patch.object(devices, "GPU_WORTH_CYCLES", worth):
        assert train(*DEAR, telemetry=telemetry, device="auto").converged
    assert telemetry.device == expected


@pytest.mark.parametrize("layout", ["float32", "one-hot", "words"])
def test_prediction_in_float32(gpu, layout):
    X, _, _, kernel = problem(layout, "rbf", 1500, 3)
    weights = np.random.default_rng(0).normal(size=100)
    values = expand(kernel, X[:100], weights, 2.0, X, device="cuda")
    assert_allclose(values, weights @ gram(kernel, X[:100], X) + 2, atol=1e-4)


def test_an_estimator_from_a_gpu_repeats_itself_and_predicts_without_one(gpu, tmp_path):
    X, y = blobs(800, 20)
    fitted, again = (SVC(device="cuda").fit(X, y) for _ in range(2))
    assert_array_equal(fitted.dual_coef_, again.dual_coef_)
    assert_allclose(fitted.decision_function(X), SVC().fit(X, y).decision_function(X), atol=5e-3)
    program = "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); print(model.predict(X).sum())"
    printed = without_gpu("-c", program, input=pickle.dumps((fitted, X)), text=False, cwd=tmp_path).stdout
    assert float(printed) == fitted.predict(X).sum()


def without_gpu(*arguments, text=True, env=(), **options):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **dict(env)}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=text, **options
    )


def manifest(*devices):
    pools = [{"name": f"p{at}", "device": name} for at, name in enumerate(devices)]
    data = {"train": "example://digits", "test": "example://digits"}
    spec = {
        "data": data,
        "model": {"kernel": {"gamma": 0.001}},
        "solver": {"shares": "equal"},
        "workers": pools,
    }
    return {"apiVersion": "kubesvm.io/v1alpha1", "kind": "SVMTrainingJob", "spec": spec}


COMMANDS = {
    "train": (
        ["train", "--device", "cuda", "example://digits", "model"],
        "error: the device cuda needs an NVIDIA",
    ),
    "predict": (["predict", "--device", "cuda", "a", "b", "model"], "error: the device cuda needs an NVIDIA"),
    "one pool of two": (["run", "job.yaml"], "error: rank 1: the device cuda needs an NVIDIA"),
    "too few ranks": (
        ["run", "job.yaml", "--ranks", "1"],
        "the pools' devices differ, so the job needs its 2 ranks",
    ),
}


@pytest.mark.parametrize(("command", "message"), COMMANDS.values(), ids=COMMANDS)
def test_cuda_without_a_gpu_is_an_error(command, message, tmp_path):
    (tmp_path / "job.yaml").write_text(json.dumps(manifest("cpu", "cuda")))
    # CuPy's folder for compiled kernels cannot be made there, as on a read-only root.
    done = without_gpu("-m", "kubesvm", *command, cwd=tmp_path, env={"CUPY_CACHE_DIR": "/proc/sys/cupy"})
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not [*tmp_path.rglob("model*")]


def test_cuda_without_cupy_names_the_extra(tmp_path):
    program = "import sys, kubesvm; sys.modules['cupy'] = None; "
    program += "kubesvm.SVC(device='cuda').fit([[0], [1]], [0, 1])"
    assert (
        "needs CuPy, which is not installed: pip install 'kubesvm[cuda]'" in without_gpu("-c", program).stderr
    )


def mixed(pretend, names, job, comm, **settings):
    with standing_in(gpus=2) if pretend else nullcontext() as standin, restless(len(settings)):
        return *trained(*job, comm, device=names[comm.rank], **settings), standin and standin.chosen[:1]


def run_manifest(pretend, folder, comm):
    plan = plan_job(
        SVMTrainingJob.model_validate(manifest("cpu", "cuda", "cuda")), {}, str(folder), None, None, 0
    )
    with standing_in() if pretend else nullcontext():
        return execute(plan, comm, Display())


def test_gpu_and_cpu_ranks_mix_and_trade_rows(gpu, tmp_path):
    names, cheap = ("cuda", "cpu", "cuda"), (*blobs(1500, 6), 3, Kernel("rbf", 0.08))
    jobs = [(DEAR, {"working_set": 64}), (cheap, {"working_set": 32, "algorithm": "pgpdt"})]
    calls = [partial(mixed, bool(gpu), names, job, **settings) for job, settings in jobs]
    *results, (report, *_) = on_ranks(
        3, [*calls, partial(run_manifest, bool(gpu), tmp_path / "out")], tmp_path
    )
    for (job, _), by_rank in zip(jobs, results, strict=True):
        solutions, telemetries, cards = zip(*by_rank, strict=True)
        assert_optimal(solutions[0], *job)
        assert solutions[0].precision == "float32"
        assert [(x.device, x.rebalances > 0) for x in telemetries] == [(name, True) for name in names]
        assert not gpu or cards == ([0], [], [1])
    assert [rank.device for rank in report.ranks] == ["cpu", "cuda", "cuda"]
    assert report.test.accuracy > 0.98


def test_the_benchmark_finds_one_optimum(gpu):
    objectives = run_case(*generate(700, 20), ["cuda", "cpu", "libsvm"])
    assert_allclose(list(objectives.values()), objectives["libsvm"], rtol=1e-5)


def test_a_gpu_rank_can_use_its_cpu_threads():
    table = np.ones((2048, 2048), np.float32)
    with standing_in(), device.CudaDevice(2, 0, sharers=1) as opened:
        for _ in range(5):
            assert_array_equal(opened.multiply(table, np.ones(2048)), 2048)
