from kubesvm.telemetry.metrics import rank_families, solver_families
from kubesvm.telemetry.record import PHASES

A, B = ({"job_namespace": "team", "svmjob": name} for name in "ab")


def samples(families):
    return [(x.name, x.labels, x.value) for family in families for x in family.samples]


def test_each_figure_has_its_own_series():
    names = {
        "rows": "rank_rows",
        "threads": "rank_threads",
        "rebalances": "rank_rebalances_total",
        "kernelEvaluations": "rank_kernel_evaluations_total",
        "cacheHits": "rank_cache_hits_total",
        "cacheMisses": "rank_cache_misses_total",
        "cacheBytes": "rank_cache_bytes",
        "cacheLimitBytes": "rank_cache_limit_bytes",
        "sentBytes": "rank_sent_bytes_total",
        "peakMemoryBytes": "rank_peak_memory_bytes",
        "rounds": "solver_rounds_total",
        "gap": "solver_gap",
        "tolerance": "solver_tolerance",
        "objective": "solver_objective",
        "supportVectors": "solver_support_vectors",
    }
    figures = {key: number for number, key in enumerate(names)}
    families = [*rank_families([(A, figures | {"rank": 3})]), *solver_families([(A, figures)])]

    assert samples(families) == [
        (f"kubesvm_{name}", A | {"rank": "3"} if name.startswith("rank") else A, figures[key])
        for key, name in names.items()
    ]
    assert all((x.type == "counter") == x.samples[0].name.endswith("_total") for x in families if x.samples)


def test_one_family_holds_every_job_s_samples():
    rank = {"rank": 0, "node": "n", "device": "cuda", "seconds": dict.fromkeys([*PHASES, "unknown"], 1.5)}
    info, seconds, *_ = rank_families((job, rank) for job in (A, B))

    assert samples([info]) == [
        ("kubesvm_rank_info", job | {"rank": "0", "node": "n", "device": "cuda"}, 1) for job in (A, B)
    ]
    assert samples([seconds]) == [
        ("kubesvm_rank_phase_seconds_total", job | {"rank": "0", "phase": phase}, 1.5)
        for job in (A, B)
        for phase in PHASES
    ]


def test_what_is_absent_or_no_number_gives_no_sample():
    assert samples(rank_families([(A, {"rank": 0, "rows": "many", "seconds": None}), (B, {"rows": 1})])) == []
    jobs = iter([(A, {"gap": None}), (B, {"objective": 0.0})])
    assert samples(solver_families(jobs)) == [("kubesvm_solver_objective", B, 0.0)]
