"""Dense networks on one core, against bare ONNX Runtime on a prebuilt matrix and against SGEMM."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import config, fastest, in_own_process, search, show
from benchmarks.searches import study_of
from benchmarks.size import sized
from evenhand.cores.onnx_export import to_onnx
from evenhand.measure.domain_rows import DomainRows
from evenhand.models.adapters.onnx import open_session
from evenhand.progress import silent
from evenhand.workers.executor import Executor

PROTECTED = ["age", "race"]
LOCAL_STEPS = sized(1000, tiny=5)


def runtime_rate(study):
    """Rows a second, at the batch size that suits ONNX Runtime best."""
    session = open_session(to_onnx(study.subject.network), threads=1)
    matrix = study.space.sample(sized(2**19, tiny=2**10), np.random.default_rng(0)).astype(np.float32)

    def run(size):
        for start in range(0, len(matrix), size):
            session.run(None, {"x": matrix[start : start + size]})

    return len(matrix) / min(fastest(lambda size=size: run(size)) for size in (512, 2048, 8192, 65536))


def sgemm_rate():
    side = sized(2048, tiny=128)
    matrix = np.ones((side, side), dtype=np.float32)
    return 2 * len(matrix) ** 3 / fastest(lambda: matrix @ matrix)


def domain_estimate(folder, sgemm):
    samples = sized(500_000, tiny=1000)
    study = study_of(config(folder), protected=PROTECTED)
    seconds = fastest(lambda: DomainRows().measure(study, samples, Executor(study), silent))
    ours = samples * study.plan.twins.size / seconds
    theirs = runtime_rate(study)
    flops = 2 * sum(layer.weights.size for layer in study.subject.network.layers)
    return folder, ours / 1e6, theirs / 1e6, ours / theirs, f"{ours * flops / sgemm:.0%}"


def eidig():
    study = study_of(config("eidig-census"), protected=PROTECTED)
    options = {"config": str(config("eidig-census")), "protected": PROTECTED, "strategy": "eidig"}
    options["set"] = {"local_steps": LOCAL_STEPS}
    search(**options, n_seeds=10)
    printed, megabytes = in_own_process(
        f"from benchmarks.common import search\nfound = search(**{options})\n"
        "print(found['seconds'], found['findings'], found['productive_seeds'])"
    )
    seconds, findings, walks = map(float, printed[-1].split())
    # Only seeds that reach a finding walk, so this is the least that the same steps could cost.
    bare = walks * LOCAL_STEPS * study.plan.twins.size / runtime_rate(study)
    return seconds, bare, seconds / bare, findings / seconds, megabytes


def main():
    with threadpool_limits(1):
        sgemm = sgemm_rate()
        show(
            f"Domain estimate, age and race (SGEMM: {sgemm / 1e9:.0f} GFLOP/s)",
            ["Network", "Million twin rows/s", "ONNX Runtime", "Ratio", "Share of SGEMM"],
            [domain_estimate(folder, sgemm) for folder in ("eidig-census", "bream-census", "fipser-meps16")],
        )
        show(
            "EIDIG, 1,000 seeds and 1,000 steps on eidig-census",
            ["Seconds", "ONNX Runtime on all those twins", "Ratio", "Findings/s", "Peak MB"],
            [eidig()],
        )
