"""Reading data alone, or on ranks that are threads."""

import numpy as np
from scipy import sparse

from kubesvm.data.fingerprint import fingerprint
from kubesvm.data.peers import ALONE
from kubesvm.data.schema import Reading
from kubesvm.data.sources import open_source
from kubesvm.job.conference import conference
from tests.job.threads import on_threads


def dense(samples):
    return samples.toarray() if sparse.issparse(samples) else samples


def written(path, content):
    """In text, | stands for the end of a line."""
    path.write_bytes(content.replace("|", "\n").encode() if isinstance(content, str) else content)
    return str(path)


def read(location, schema=None, threads=1, **reading):
    with open_source(str(location), Reading(**reading), schema, threads) as source:
        return source.read(np.ones(1), ALONE)


def read_shared(location, weights, schema=None, **reading):
    """Return each rank's part and fingerprint, or its failure. `location` may be a list, one for each."""

    def work(comm):
        own = location[comm.rank] if isinstance(location, list) else location
        with conference(comm) as peers, open_source(str(own), Reading(**reading), schema) as source:
            source.survey(peers)
            part = source.read(np.divide(weights, sum(weights)), peers)
            return part, fingerprint(part, peers)

    return on_threads(len(weights), work)
