from prometheus_client import generate_latest

from kubesvm.pod.contract import Exit
from kubesvm_operator.metrics import Ledger
from tests.operator.objects import children, exited, plan_for

RESULTS = {
    "plain": {"converged": True, "seconds": {"train": 2.5}},
    "resumed": {"converged": True, "seconds": {"train": 1}, "resumedAtRound": 9},
    "stopped": {"converged": False, "seconds": {"train": 1}},
    "odd": {"converged": True, "seconds": "few", "gap": [], "rank": {"seconds": 1, "rows": "x", "device": 3}},
}


def test_only_whole_runs_are_timed_and_no_result_spoils_the_scrape():
    ledger = Ledger()
    for name, result in RESULTS.items():
        ledger.note("team", name, plan_for(children([exited(Exit.OK, result)])).status)

    lines = generate_latest(ledger.registry).decode().splitlines()

    [timed] = (line for line in lines if line.startswith("kubesvm_job_train_seconds"))
    assert timed.endswith('svmjob="plain",workers="3"} 2.5')
    assert 'kubesvm_jobs{job_namespace="team",phase="Succeeded"} 4.0' in lines
