"""A test that takes `gpu` runs on the stand-in, and on a card where there is one."""

import os
from contextlib import nullcontext

import pytest

from kubesvm.backends.cuda.discovery import NoGpu, count_gpus

pytest.importorskip("cupy")


@pytest.fixture(scope="module", params=["standin", pytest.param("card", marks=pytest.mark.card)])
def gpu(request):
    from tests.cuda.standin import standing_in

    if request.param == "card":
        try:
            count_gpus()
        except NoGpu as error:
            (pytest.fail if os.environ.get("KUBESVM_NEED_GPU") else pytest.skip)(str(error))
    with standing_in() if request.param == "standin" else nullcontext() as standin:
        yield standin
