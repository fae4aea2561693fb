"""Google Cloud Storage, through its JSON API alone."""

import inspect
import logging
import os
import weakref

# Left alone, gcsfs asks the metadata server what machine this is, even under NO_GCE_CHECK.
os.environ.setdefault("GCSFS_NO_TELEMETRY", "true")

import aiohttp
import google.auth
import requests
from fsspec.asyn import sync
from fsspec.config import conf
from gcsfs.core import GCSFileSystem  # the package's own export also calls Google over gRPC, at any endpoint
from gcsfs.retry import HttpError
from google.auth import exceptions
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from kubesvm.data import trust
from kubesvm.data.faults import Unavailable, answer, chain
from kubesvm.data.stores import CONNECT_SECONDS, READ_SECONDS, Endpoints, Store
from kubesvm.data.web import new_session
from kubesvm.errors import InputError

_SCOPE = "https://www.googleapis.com/auth/devstorage.read_write"
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=READ_SECONDS)


class _FileSystem(GCSFileSystem):  # type: ignore[misc]
    _request = inspect.unwrap(GCSFileSystem._request)  # its retries take half a minute, and have no setting


class Client(Store):
    def connect(self, endpoints: Endpoints) -> None:
        for name in "gcsfs", "google":
            logging.getLogger(name).addHandler(logging.NullHandler())  # or Python prints their warnings
        context = trust.tls_context()
        if os.environ.get(trust.VARIABLE):  # tokens are fetched with requests
            trusted = os.environ.get("REQUESTS_CA_BUNDLE") or DEFAULT_CA_BUNDLE_PATH
            os.environ["REQUESTS_CA_BUNDLE"] = trust.widened(trusted)
        # fsspec's own settings, which any argument would replace
        configured = conf.get("gs", {}) | conf.get("gcs", {})
        credentials = configured.get("token") or _credentials()
        self.anonymous = credentials is None
        self.filesystem = _FileSystem(
            token=credentials or "anon",
            endpoint_url=endpoints.gcs.rstrip("/") if endpoints.gcs else configured.get("endpoint_url"),
            requests_timeout=_TIMEOUT,
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        # gcsfs takes no TLS context, and a connector can only be made in the event loop.
        self.filesystem._session = session = sync(self.filesystem.loop, new_session, context)
        weakref.finalize(self, self.filesystem.close_session, self.filesystem.loop, session)

    def explain(self, error: Exception) -> OSError | None:
        for link in chain(error):
            if isinstance(link, requests.exceptions.SSLError):
                return OSError("the certificate of the server that gives tokens is not trusted")
            if isinstance(link, requests.ConnectionError | requests.Timeout) and link is not error:
                return Unavailable("the server that gives tokens cannot be reached")
            if isinstance(link, exceptions.RefreshError):
                passing = link.retryable or isinstance(link.__cause__, exceptions.TransportError)
                return (Unavailable if passing else OSError)("no token was given for these credentials")
        match error:
            case exceptions.TransportError():
                return Unavailable("the server that gives tokens cannot be reached")
            case HttpError() if error.code:
                return answer(int(error.code))
            case requests.exceptions.ProxyError():  # gcsfs's word for this status
                return answer(502)
            case OSError() if str(error).startswith("Forbidden"):
                return answer(403)
        return None


def _credentials() -> object:
    """Return the application default credentials, if any. gcsfs would ignore a key that it cannot read."""
    try:
        return google.auth.default(scopes=[_SCOPE])[0]
    except exceptions.DefaultCredentialsError:
        if name := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            fault = "is not a key" if os.path.isfile(name) else "does not exist"  # noqa: PTH113 (it may be long)
            raise InputError(f"the file that GOOGLE_APPLICATION_CREDENTIALS names {fault}") from None
        return None
