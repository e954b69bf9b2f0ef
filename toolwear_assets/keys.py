"""Partition keys, in which any cutter's name is safe and can be read back."""

import re
from urllib.parse import unquote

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
