"""What an installation decides for every job. The chart writes it as JSON."""

from typing import Any

from pydantic import Field

from kubesvm_operator.status import Images, Record

NVIDIA = "nvidia"
"""The RuntimeClass that NVIDIA's GPU Operator and k3s make."""


class Settings(Record):
    images: Images
    start_timeout_seconds: int = 600
    security_context: dict[str, Any] = Field(
        default={"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}
    )
    runtime_class_name: str = ""
    """For pods with a GPU. Empty means `NVIDIA`, if the operator can see that it exists."""
    scrapers: list[dict[str, Any]] = Field(default_factory=list)
    """NetworkPolicy peers that may reach the metrics port."""
    scrape_annotations: bool = True
    watch_seconds: int = 60
    """A watch is renewed this often, and given up soon after if it has gone silent."""
    namespaces: list[str] = Field(default_factory=list)
    """Those that are served. Empty means all."""
