"""A cable between two hosts that can be cut."""

from benchmarks.hosts import TwoHosts

_DROP_ALL = """
table inet cut {
    chain inward { type filter hook input priority 0; iifname "cable" drop; }
    chain outward { type filter hook postrouting priority 0; oifname "cable" drop; }
}
"""


class PartableHosts(TwoHosts):
    def connect(self):
        super().connect()
        self.run(1, "nft", "--check", "--file", "-", stdin=_DROP_ALL)

    def cut(self):
        """Drop every packet between the hosts, without a word to host 0."""
        self.run(1, "nft", "--file", "-", stdin=_DROP_ALL)
