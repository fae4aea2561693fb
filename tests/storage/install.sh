#!/usr/bin/env bash
# Install SeaweedFS, the S3 server that the storage tests run. Needs micromamba on PATH.
set -euo pipefail

prefix="${KUBESVM_CLUSTER_HOME:-/var/tmp/kubesvm-cluster}/seaweedfs"

umask 022 # the test cluster runs under an unprivileged uid, which must be able to read the server

if [ ! -x "$prefix/bin/weed" ]; then
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge seaweedfs
fi
