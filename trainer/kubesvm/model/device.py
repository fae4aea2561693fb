"""Where a rank computes."""

from typing import Literal, TypeAlias

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]
"""`cuda` is a GPU or an error. `auto` is a GPU where there is one, and the work is large and fits."""
