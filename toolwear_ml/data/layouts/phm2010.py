"""The PHM Society 2010 Data Challenge as published: c1/c1/c_1_001.csv with c1/c1_wear.csv, or flat."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from toolwear_ml.data.file_names import split_name
from toolwear_ml.data.formats.signal_file import SignalFile
from toolwear_ml.data.layouts.folders import cutter_files, entries
from toolwear_ml.data.layouts.generic import list_folder
from toolwear_ml.data.layouts.interface import Layout, Ready
from toolwear_ml.data.listing import Listing
from toolwear_ml.rig import Rig

RIG = Rig(
    channels=("Fx", "Fy", "Fz", "Vx", "Vy", "Vz", "AE"),
    sample_rate_hz=50_000,
    stage_limits_um=(66, 165),
    wear_limit_um=165,
    spindle_rpm=10_400,
)
_CUT = re.compile(r"c_(\d+)_\d{3,}\.csv(\.gz)?", re.IGNORECASE)


class Phm2010(Layout):
    """Cuts of seven columns without a header, in files that are named after their cutter."""

    rig, wear_unit = RIG, "um"

    def list_cutters(self, root: Path, only: str | None, ready: Ready | None) -> Listing | None:
        is_flat = os.path.isdir(root) and any(map(self.cutter_of, entries(root)[0]))  # noqa: PTH112
        return list_folder(root, only, bool(ready), self.cutter_of) if is_flat else None

    def fits(self, listing: Listing, heads: Sequence[SignalFile]) -> bool:
        bare = sum(not head.names and len(head.columns) == len(RIG.channels) for head in heads)
        names = [path.name for cutter in listing.cutters.values() for path in cutter.cuts.values()]
        return 2 * bare > len(heads) and 2 * sum(bool(_CUT.fullmatch(name)) for name in names) > len(names)

    def is_download(self, path: Path) -> bool:
        if not path.is_dir():
            return False
        files, folders = entries(path)
        # A folder with the files of a single cutter, directly or as c1/c1, is that cutter's.
        flat = {found[1] for file in files if (found := _CUT.fullmatch(file.name))}
        cutters = (folder for folder in folders if re.fullmatch(r"c\d+", folder.name) and folder.name != path.name)
        return len(flat) > 1 or any(
            _CUT.fullmatch(file.name) for each in cutters for file in cutter_files(each, "", [])
        )

    def cutter_of(self, file: Path) -> str | None:
        if cut := _CUT.fullmatch(file.name):
            return f"c{int(cut[1])}"
        wear = re.fullmatch(r"(c\d+)_wear", split_name(file.name)[0])
        return wear[1] if wear else None
