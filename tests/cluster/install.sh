#!/usr/bin/env bash
# Install the programs that the test cluster is made of. Needs root on Debian, and micromamba on PATH.
set -euo pipefail

tools="${KUBESVM_CLUSTER_HOME:-/var/tmp/kubesvm-cluster}/tools"
debian=(buildah catatonit containerd containernetworking-plugins iproute2 iptables mmdebstrap nftables openssh-client openssl prometheus runc)
conda=(coredns=1.8 etcd=3.4 kubernetes-{client,node,server}=1.34 kubernetes-helm=4 prometheus=2.34)

"$(dirname "$0")/../storage/install.sh"

umask 022 # the cluster runs under an unprivileged uid, which must be able to read its tools

installed=$(dpkg-query --show --showformat='${db:Status-Status}\n' "${debian[@]}" 2>/dev/null | grep -cx installed || true)
if [ "$installed" -ne "${#debian[@]}" ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${debian[@]}"
fi

if [ "$(cat "$tools/.packages" 2>/dev/null)" != "${conda[*]}" ]; then
    rm -rf "$tools"
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "${conda[@]}"
    echo "${conda[*]}" >"$tools/.packages"
fi
