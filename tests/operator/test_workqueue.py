import asyncio

from kubesvm_operator.metrics import Ledger
from kubesvm_operator.workqueue import WorkQueue


def passes(steps, patience):
    """Trigger a job whose passes call `steps` in turn. Return what they did once the queue is idle."""
    log = []

    async def main():
        async def reconcile(namespace, name):
            log.append("start")
            try:
                return steps.pop(0)(queue)
            finally:
                await asyncio.sleep(0)
                log.append("end")

        queue = WorkQueue(reconcile, Ledger(), patience)
        queue.trigger("team", "job")
        await asyncio.wait_for(asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}), 60)

    asyncio.run(main())
    return log


def test_triggers_during_a_pass_merge_into_one_more():
    def trigger_thrice(queue):
        for _ in range(3):
            queue.trigger("team", "job")

    assert passes([trigger_thrice, lambda _: None], patience=3600) == ["start", "end"] * 2


def test_a_live_job_and_a_failed_pass_are_repeated_with_no_trigger():
    assert passes([lambda _: 0.01, lambda _: 1 / 0, lambda _: None], patience=0.01) == ["start", "end"] * 3
