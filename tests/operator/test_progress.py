import asyncio

import aiohttp
import pytest
from aiohttp import test_utils, web

from kubesvm_operator.progress import read_progress
from kubesvm_operator.status import Progress

ANSWERS = {
    "figures": (
        '{"rounds": 4, "supportVectors": 9, "done": 0.999}',
        Progress(done="99%", rounds=4, support_vectors=9),
    ),
    "no round yet": ("{}", None),
    "not finite": ('{"done": 0.5, "gap": NaN}', None),
    "another server": ("<html>", None),
    "no end": ('{"done": 1' + " " * 10**6 + "}", None),
}


@pytest.mark.parametrize(("answer", "progress"), ANSWERS.values(), ids=ANSWERS)
def test_only_a_trainers_answer_counts(answer, progress):
    async def respond(_):
        return web.Response(text=answer)

    async def ask():
        async with test_utils.RawTestServer(respond) as server, aiohttp.ClientSession() as session:
            return await read_progress(session, server.host, server.port)

    assert asyncio.run(ask()) == progress
