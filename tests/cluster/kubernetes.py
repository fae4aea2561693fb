"""Bring up a real Kubernetes in the sandbox: a control plane and two nodes, with no route to the outside.

The control plane listens on the address of the `kubernetes` Service itself, and jobs use only headless
Services, so there is no kube-proxy.
"""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

from tests.cluster.client import Client, eventually
from tests.cluster.images import PAUSE
from tests.cluster.sandbox import Machine

NODES = ("node1", "node2")
API = "10.96.0.1"


def start(sandbox, archives):
    """Return a client once every node is ready and holds the images in `archives`."""
    control = Machine(sandbox, "control")
    control.ip(f"address add {API}/32 dev lo")
    control.run("sysctl", "net.ipv4.ip_forward=1")
    client = Client(control, _make_credentials(control))
    _start_control_plane(control, client)
    nodes = [Machine(sandbox, name) for name in NODES]
    for number, node in enumerate(nodes, 1):
        _start_node(node, _connect(node, number, control), client)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: _import(node, archives), nodes))
    for name in NODES:
        client.eventually("wait", "--for=condition=Ready", f"node/{name}")
    return client


def _make_credentials(control):
    """Write the certificates, and return the path of an administrator's kubeconfig."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    control.run(
        *(*request, "-keyout", "ca.key", "-out", "ca.crt", "-subj", "/CN=ca"),
        *("-addext", "keyUsage=critical,keyCertSign"),
    )
    control.run(
        *(*request, "-keyout", "api.key", "-out", "api.crt", "-subj", "/CN=api"),
        *("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{API},DNS:kubernetes.default.svc"),
    )
    control.run("openssl", "genrsa", "-out", "accounts.key", "2048")
    token = secrets.token_hex(16)
    control.write("tokens.csv", f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://{API}", "certificate-authority": str(control.folder / "ca.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    path = control.write("kubeconfig", json.dumps(config))
    path.chmod(0o600)
    return path


def _start_control_plane(control, client):
    etcd = "http://127.0.0.1:2379"
    control.start(  # its data is in memory, so that a busy disk cannot stall it
        "etcd", "--data-dir=/var/lib/etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"
    )
    control.start(
        "kube-apiserver",
        f"--etcd-servers={etcd}",
        f"--bind-address={API}",
        f"--advertise-address={API}",
        "--secure-port=443",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=api.crt",
        "--tls-private-key-file=api.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--kubelet-client-certificate=api.crt",
        "--kubelet-client-key=api.key",
    )
    client.eventually("get", "--raw=/readyz")
    common = [f"--kubeconfig={client.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    control.start("kube-scheduler", *common)
    control.start(
        "kube-controller-manager",
        *common,
        "--service-account-private-key-file=accounts.key",
        "--root-ca-file=ca.crt",
        "--pvclaimbinder-sync-period=1s",
        f"--flex-volume-plugin-dir={control.folder}/flex",
    )
    corefile = f"""
        cluster.local in-addr.arpa {{
            bind {API}
            kubernetes {{
                kubeconfig {client.kubeconfig} test
                ttl 1
            }}
        }}
        . {{
            bind {API}
            template ANY ANY {{
                rcode NXDOMAIN
            }}
        }}
    """
    control.start("coredns", "-conf", control.write("Corefile", corefile))


def _connect(node, number, control):
    """Join a node and its pods to the control plane, which routes between nodes. Return its address."""
    link, pods = f"10.245.{number}", f"10.244.{number}"
    control.ip(
        f"link add {node.name} type veth peer name eth0 netns {node.pid}",
        f"address add {link}.1/24 dev {node.name}",
        f"link set {node.name} up",
        f"route add {pods}.0/24 via {link}.2",
    )
    node.ip(
        f"address add {link}.2/24 dev eth0",
        "link set eth0 up",
        f"route add default via {link}.1",
        # Without an address of its own, a bridge takes a pod's, and changes it when that pod ends.
        f"link add cni0 address 02:00:00:00:00:0{number} type bridge",
        "link set cni0 up",
    )
    addresses = {"type": "host-local", "subnet": f"{pods}.0/24"}
    bridge = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "ipam": addresses}
    node.write("cni/pods.conflist", json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}))
    return f"{link}.2"


def _start_node(node, address, client):
    node.run("mount", "--make-rshared", "/")
    node.run("mount", "-t", "sysfs", "none", "/sys")
    node.run("mount", "-t", "cgroup2", "none", "/sys/fs/cgroup")
    runtime = f"""
        version = 2
        root = "{node.folder}/containerd"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        disable_apparmor = true
        disable_cgroup = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{node.folder}/cni" }}
    """
    node.start("containerd", "--config", node.write("containerd.toml", runtime))
    eventually(lambda: node.run("ctr", "version"))
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        # With no cgroups, the code that resizes pods can crash the kubelet when one is deleted by force.
        "featureGates": {"KubeletInUserNamespace": True, "InPlacePodVerticalScaling": False},
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": str(client.kubeconfig.with_name("ca.crt"))},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [API],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": str(node.folder / "flex"),
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    }
    config = node.write("kubelet.json", json.dumps(kubelet))
    node.start("kubelet", f"--config={config}", f"--kubeconfig={client.kubeconfig}", f"--node-ip={address}")


def _import(node, archives):
    for archive in archives:
        node.run("ctr", "--namespace=k8s.io", "images", "import", archive)
