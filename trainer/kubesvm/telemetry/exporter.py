"""One rank's figures over HTTP: /metrics for Prometheus, and on rank 0 /progress for the operator."""

import json
import math
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Address, IPv6Address, ip_address
from socketserver import ThreadingTCPServer
from typing import Any, Self

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from kubesvm.errors import InputError
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.metrics import rank_families, solver_families
from kubesvm.telemetry.record import PHASES

_LAST_PORT = 65535
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


def _setting(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


@dataclass(frozen=True)
class Endpoint:
    address: IPv4Address | IPv6Address
    port: int

    @classmethod
    def from_environment(cls, place_on_host: int) -> Self:
        port, address = _setting("KUBESVM_METRICS_PORT"), _setting("KUBESVM_METRICS_ADDRESS", "127.0.0.1")
        last = _LAST_PORT - place_on_host
        if not (port.isdecimal() and 0 < int(port) <= last):
            why = ", since the ranks on a host take consecutive ports" if place_on_host else ""
            raise InputError(
                f"the environment variable KUBESVM_METRICS_PORT is {port!r}; it must be from 1 to {last}{why}"
            )
        try:
            return cls(ip_address(address), int(port) + place_on_host)
        except ValueError:
            raise InputError(
                f"the environment variable KUBESVM_METRICS_ADDRESS is {address!r}; "
                "it must be an IP address, such as 127.0.0.1, 0.0.0.0 or ::"
            ) from None

    def __str__(self) -> str:
        host = f"[{self.address}]" if self.address.version == 6 else self.address
        return f"http://{host}:{self.port}/metrics"


class Pages(Collector):
    """`figures` returns the rank's entry of `ranks[]` as it stands. Only rank 0 has a `course`."""

    def __init__(self, figures: Callable[[], dict[str, Any]], course: Course | None) -> None:
        self._figures, self._course = figures, course
        self._node = _setting("KUBESVM_NODE", socket.gethostname())
        self._job = {
            "job_namespace": _setting("KUBESVM_NAMESPACE", "local"),
            "svmjob": _setting("KUBESVM_JOB", "job"),
        }
        self._seconds, self._reading = dict.fromkeys(PHASES, 0.0), threading.Lock()
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def get(self, path: str) -> tuple[str, bytes] | None:
        """Return a page's type and content, if there is such a page."""
        if path == "/metrics":
            return _TEXT_FORMAT, generate_latest(self._registry)
        if path == "/progress" and self._course:
            return "application/json", json.dumps(_progress(self._course)).encode()
        return None

    def collect(self) -> Iterator[Metric]:
        with self._reading:  # time that is not yet charged is an estimate, and a counter must never fall
            rank = self._figures()
            seconds = self._seconds = {x: max(self._seconds[x], rank["seconds"][x]) for x in PHASES}
        yield from rank_families([(self._job, rank | {"node": self._node, "seconds": seconds})])
        if course := self._course:
            figures = _progress(course) | {"tolerance": course.completion.tolerance}
            yield from solver_families([(self._job, figures)])


def _progress(course: Course) -> dict[str, float]:
    if (latest := course.latest) is None:
        return {}
    figures = {
        "rounds": latest.round,
        "gap": latest.gap,
        "objective": latest.objective,
        "supportVectors": latest.support_vectors,
        "cost": latest.cost,
        "epochs": latest.epochs,
        "rowsSeen": latest.rows_seen,
        "done": course.completion.done,
    }
    return {key: value for key, value in figures.items() if value is not None and math.isfinite(value)}


def serve(endpoint: Endpoint, pages: Pages) -> None:
    """Answer from other threads for as long as the process lives. Raise `OSError` if the port is taken."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with suppress(OSError):  # the client has gone
                super().handle()

        def do_GET(self) -> None:
            if (page := pages.get(self.path.partition("?")[0])) is None:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", page[0])
            self.send_header("Content-Length", str(len(page[1])))
            self.end_headers()
            self.wfile.write(page[1])

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingTCPServer):  # HTTPServer would look its own name up in the DNS
        address_family = socket.AF_INET6 if endpoint.address.version == 6 else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = 64

    server = Server((str(endpoint.address), endpoint.port), Handler)
    # It is never shut down, so it need not wake to look for that and take the GIL from the solver.
    threading.Thread(target=server.serve_forever, args=(3600,), name="metrics", daemon=True).start()
