"""YAML that kubectl and the trainer read back as it was meant."""

import re

import yaml

from kubesvm_operator.resource import Manifest


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave 1e3 and y bare, which are not text to its readers, and mangle odd line ends.
        odd = re.fullmatch(r"[-+.\d][-+.\deEo]*|[yYnN]", text) or not text.replace("\n", "").isprintable()
        style = '"' if odd else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def yaml_text(*objects: Manifest) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
