"""A stream over an object in a bucket."""

from pathlib import Path

import numpy as np
import pytest

from kubesvm.data import svmlight
from kubesvm.data.stores import reading_from
from kubesvm.data.stream import spool, windows
from kubesvm.job.access import StorageSpec
from kubesvm.job.plan import endpoints_of
from tests.data.test_stream import opened, sorted_text, taken


@pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)
def test_threads_fetch_an_object_again_where_the_disk_has_no_room(place, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK", 4000)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 20_000)
    monkeypatch.setattr(spool, "SPARE_DISK", 1.0)
    place.folder.jot("data", Path(sorted_text(Path("data"))).read_bytes())
    with (
        reading_from(endpoints_of(StorageSpec.model_validate(place.storage))),
        opened(f"{place.location}/data") as remote,
        opened("data") as local,
    ):
        assert remote.fingerprint == local.fingerprint
        np.testing.assert_array_equal(taken(remote, [2000]), taken(local, [2000]))
