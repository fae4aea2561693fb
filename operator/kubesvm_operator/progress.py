"""Ask rank 0 how far it has come."""

import json

import aiohttp
from yarl import URL

from kubesvm.pod.contract import METRICS_PORT
from kubesvm_operator.status import Progress

_TIMEOUT = aiohttp.ClientTimeout(total=1)
_MOST_BYTES = 4096


async def read_progress(
    session: aiohttp.ClientSession, address: str, port: int = METRICS_PORT
) -> Progress | None:
    """A trainer that is loading, ending or out of reach has nothing to say, and that is no fault."""
    url = URL.build(scheme="http", host=address, port=port, path="/progress")
    try:
        async with session.get(url, timeout=_TIMEOUT, allow_redirects=False) as response:
            text = b""
            while chunk := await response.content.read(_MOST_BYTES - len(text)):
                text += chunk
        figures = json.loads(text)
        return Progress.model_validate(figures | {"done": f"{int(100 * figures['done'])}%"})
    except (aiohttp.ClientError, TimeoutError, ArithmeticError, KeyError, TypeError, ValueError):
        return None
