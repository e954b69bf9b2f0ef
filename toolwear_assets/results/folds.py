"""Folds, each defined by its partition key."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import classifier_groups
from toolwear_ml.tools import CutKey


def escape(cutter: str) -> str:
    """Letters and digits of any script stay; the rest is percent-encoded, as is a cutter called `all`."""
    pattern = r"^a" if cutter == "all" else r"[^\w-]"
    return re.sub(pattern, lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), cutter)


def cut_partition(key: CutKey) -> str:
    return f"{escape(key[0])}/{key[1]:03d}"


def cut_of(partition: str) -> CutKey:
    cutter, _, cut = partition.rpartition("/")
    return unquote(cutter), int(cut)


ALL = "all"
_ONLY = "only:"
_GROUP = re.compile(r"group:([1-9]\d*)/([1-9]\d*)")
_MOST_NAMED = 5
_TRAINING_SHARE_WITHIN_A_CUTTER = 0.7


@dataclass(frozen=True)
class Fold:
    """`W1+W5` and `group:2/4` hold those cutters out, and `all` none. `only:W1` is the GASF paper's protocol:
    it trains on a random 70% of that cutter's items."""

    key: str
    training: tuple[str, ...]
    held_out: tuple[str, ...]
    share: float = 1

    @classmethod
    def parse(cls, key: str, cutters: list[str]) -> Self:
        if key == ALL:
            named: tuple[str, ...] = ()
        elif group := _GROUP.fullmatch(key):
            named = dict(enumerate(classifier_groups(cutters, int(group[2])), 1)).get(int(group[1]), (key,))
        else:
            named = tuple(unquote(name) for name in key.removeprefix(_ONLY).split("+"))
        others = tuple(cutter for cutter in cutters if cutter not in named)
        if not set(named) <= set(cutters) or not others:
            raise InputError(
                f"`{key}` is not a fold of the labelled cutters ({', '.join(cutters)}). "
                "Materialise wear_labels to bring the folds up to date."
            )
        if key.startswith(_ONLY):
            return cls(key, named, others, _TRAINING_SHARE_WITHIN_A_CUTTER)
        return cls(key, others, named)


def held_out_keys(cutters: list[str], most: int) -> list[str]:
    groups = classifier_groups(cutters, most)
    if len(groups[0]) > _MOST_NAMED:
        return [f"group:{number + 1}/{len(groups)}" for number in range(len(groups))]
    return ["+".join(map(escape, group)) for group in groups]


def single_cutter_key(cutter: str) -> str:
    return _ONLY + escape(cutter)
