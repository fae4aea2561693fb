"""Which of a table's columns are the label, the features and so on."""

from collections import defaultdict
from dataclasses import dataclass

from kubesvm.data.frame import LABEL_NAMES, Frame, folded
from kubesvm.data.schema import QID, Reading
from kubesvm.errors import InputError

_LISTED = 20


class Names:
    """Finds a frame's columns, forgiving letter case and blanks where only one can be meant."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self.all = frame, [*frame.columns, *(frame.apart or ())]
        self._alike = defaultdict(list)
        for name in self.all:
            self._alike[folded(name)].append(name)

    def get(self, name: str) -> str | None:
        alike = self._alike.get(folded(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, name: str, purpose: str) -> str:
        """A user may also give a column's number."""
        if found := self.get(name):
            return found
        if name.strip().isdecimal() and 1 <= int(name) <= len(self._frame.columns):
            return self.all[int(name) - 1]
        raise self.fault(f"has no column {name!r} {purpose}")

    def usual_label(self, taken: set[str]) -> str | None:
        found = [name for usual in LABEL_NAMES for name in self._alike.get(usual, []) if name not in taken]
        if len(found) > 1:
            raise self.fault(f"has both {found[0]!r} and {found[1]!r}, so name the label column")
        return found[0] if found else None

    def fault(self, cause: str) -> InputError:
        frame = self._frame
        if not frame.named:
            have = f"it has no header, so its columns go by number, from 1 to {len(frame.columns)}"
        else:
            more = f" and {len(self.all) - _LISTED:,} more" if len(self.all) > _LISTED else ""
            have = f"its columns are {', '.join(map(repr, self.all[:_LISTED]))}{more}"
        return InputError(f"{frame.file} {cause}; {have}")


@dataclass(frozen=True)
class Roles:
    features: list[str]
    label: str | None
    weight: str | None = None
    group: str | None = None
    id: str | None = None


def training_roles(frame: Frame, reading: Reading) -> Roles:
    names, apart = Names(frame), frame.apart or {}
    label = names.find(reading.label, "for the label") if reading.label else None
    weight = names.find(reading.weight, "for the weights") if reading.weight else None
    group = names.find(reading.group, "for the groups") if reading.group else None
    taken = [name for name in (label, weight, group) if name]
    if len(set(taken)) < len(taken):
        raise InputError(f"{frame.file}: the label, the weights and the groups each need their own column")
    aside = set(taken)
    for name in reading.ignore:
        vector = [each for each in names.all if folded(each).startswith(f"{folded(name)}[")]
        aside.update(vector if vector and not names.get(name) else [names.find(name, "to ignore")])
    if reading.grouped and not group and (qid := names.get(QID)) and qid not in aside:
        aside.add(group := qid)
    label = label or names.usual_label(aside)
    if not label and reading.labels != "optional":
        if frame.apart is not None:
            raise InputError(f"{frame.file} has no array y; write it with savez(file, X=X, y=y)")
        if not frame.label_last or not names.all or names.all[-1] in aside:
            raise names.fault("has no column that is plainly the label, so name the label column")
        label = names.all[-1]
    features = [name for name in frame.columns if name not in aside and name != label]
    if not features:
        raise names.fault("has no column left for the features")
    implied = {name: name for name in apart if name not in aside}
    return Roles(features, label, weight or implied.get("weights"), group or implied.get("groups"))
