"""Amazon S3, and servers that speak its protocol."""

import re

import s3fs
from botocore import exceptions, httpsession, parsers
from fsspec.asyn import get_loop, sync
from fsspec.config import conf
from s3fs.core import aiobotocore

from kubesvm.data import trust
from kubesvm.data.faults import Unavailable, answer, chain
from kubesvm.data.stores import CONNECT_SECONDS, CONNECTIONS, READ_SECONDS, Endpoints, Store

_PASSING_CODES = (
    "IDPCommunicationError",
    "IncompleteBody",
    "OperationAborted",
    "RequestTimeout",
    "Throttling",
)
"""These come with a status of 4xx."""


class Client(Store):
    def connect(self, endpoints: Endpoints) -> None:
        configured = conf.get("s3", {})  # fsspec's own settings, which any argument would replace
        session = aiobotocore.session.AioSession(profile=configured.get("profile"))
        trusted = session.get_config_variable("ca_bundle") or httpsession.get_cert_path(True)
        session.set_config_variable("ca_bundle", trust.widened(trusted))  # for web identity's requests too
        self.anonymous = configured.get("anon") or not (
            configured.get("key") or sync(get_loop(), session.get_credentials)
        )
        region = {"region_name": endpoints.s3_region} if endpoints.s3_region else {}
        self.filesystem = s3fs.S3FileSystem(
            anon=self.anonymous,
            session=session,
            endpoint_url=endpoints.s3 or configured.get("endpoint_url"),
            client_kwargs=configured.get("client_kwargs", {}) | region,
            config_kwargs=configured.get("config_kwargs", {})
            | {
                "connect_timeout": CONNECT_SECONDS,
                "read_timeout": READ_SECONDS,
                "max_pool_connections": CONNECTIONS,
                "retries": {"total_max_attempts": 1},
            },
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        self.filesystem.retries = 1

    def explain(self, error: Exception) -> OSError | None:
        for link in chain(error):
            match link:
                case exceptions.ClientError():
                    return _answer(
                        link.response["ResponseMetadata"]["HTTPStatusCode"], link.response["Error"]
                    )
                case exceptions.IncompleteReadError() | parsers.ResponseParserError():
                    return Unavailable("the server's answer was cut short")
                case exceptions.CredentialRetrievalError():
                    return Unavailable(f"the provider {link.kwargs['provider']} gave no credentials")
                case exceptions.PartialCredentialsError() | exceptions.ProfileNotFound():
                    return OSError(str(link))  # these name a variable or a profile, and no value
                case ValueError() if "header" in str(link).lower():
                    return OSError("a credential holds a line break or another character that HTTP forbids")
        return None


def _answer(status: int, details: dict[str, str]) -> OSError:
    code = details.get("Code") or ""
    if code == "NoSuchBucket":
        return OSError("no such bucket")
    if status == 404:
        return FileNotFoundError("no such file")
    fault = answer(status, code if re.fullmatch("[A-Za-z]{1,40}", code) else "")
    return Unavailable(str(fault)) if code in _PASSING_CODES else fault
