"""How a job reaches its storage. Secrets are only named here, so a manifest holds no credential."""

from typing import Annotated

from pydantic import Field

from kubesvm.job.section import MAX_INT32, DataKey, ObjectName, Section, matching

Endpoint = Annotated[
    str,
    Field(max_length=2048),
    matching("should be an http:// or https:// address, with no password or query", "https?://[^ @?#]+"),
]
_Id = Annotated[int, Field(ge=1, le=MAX_INT32)]


class S3Spec(Section):
    endpoint: Endpoint | None = Field(default=None, description="The server, if it is not Amazon's.")
    region: str | None = Field(
        default=None, max_length=63, pattern=r"^[-a-zA-Z0-9]+$", description="The bucket's region."
    )
    secret_name: ObjectName | None = Field(
        default=None,
        description="A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps "
        "AWS_SESSION_TOKEN. Off a cluster, your own AWS settings are used.",
    )


class GcsSpec(Section):
    endpoint: Endpoint | None = Field(
        default=None, description="The server, if it is not Google's public one."
    )
    secret_name: ObjectName | None = Field(
        default=None,
        description="A Secret with a service account's key under key.json. "
        "Off a cluster, your application default credentials are used.",
    )


class CaBundle(Section):
    config_map_name: ObjectName = Field(description="The ConfigMap that holds the certificates.")
    key: DataKey = Field(default="ca.crt", description="Their key in it.")


class StorageSpec(Section):
    s3: S3Spec = Field(default_factory=S3Spec, alias="s3", description="For s3:// locations.")
    gcs: GcsSpec = Field(default_factory=GcsSpec, description="For gs:// locations.")
    ca_bundle: CaBundle | None = Field(
        default=None,
        description="More certificate authorities to trust, in PEM. "
        "Off a cluster, name the file in KUBESVM_CA_BUNDLE.",
    )


class Identity(Section):
    run_as_user: _Id | None = Field(default=None, description="The workers' uid, which cannot be root's.")
    run_as_group: _Id | None = Field(default=None, description="Their primary group.")
    fs_group: _Id | None = Field(default=None, description="The group to which volumes are made writable.")
    supplemental_groups: list[_Id] = Field(
        default_factory=list, max_length=32, description="More groups that they belong to."
    )
