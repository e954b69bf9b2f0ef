"""PHM 2010's cutter c6 as a shop might hand it in, each time with one thing wrong. The limit is 165 µm."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SHAPES = ("skew", "kurtosis", "band")
SAFE = ("inspect", "replace")


def times(factor, first, channels="", last=np.inf):
    def change(rows):
        columns = [name for name in rows if name.startswith(channels) and not any(word in name for word in SHAPES)]
        rows.loc[first:last, columns] *= factor
        return rows

    return change


def blank(rows):
    rows.loc[101:] = np.nan
    return rows


def frozen(rows):
    rows.loc[101:] = rows.loc[100].to_numpy()
    return rows


def second_tool(rows):
    return pd.concat([rows, rows.loc[:20].set_axis(range(len(rows) + 1, len(rows) + 21))]).rename_axis("cut")


@dataclass(frozen=True)
class Case:
    """`verdicts` are those allowed on the last cut, whose reason must hold `words`."""

    verdicts: tuple[str, ...]
    words: str
    cuts: int = 150
    wear: tuple[str, ...] = ()
    signals: Callable = lambda rows: rows
    wear_um: tuple[float, float] = (50, 260)
    changed_after: int | None = None

    def rows(self, phm):
        return self.signals(pd.read_csv(phm / "c6" / "summary.csv", index_col="cut").loc[: self.cuts].copy())

    def write(self, phm, data, name):
        (data / name).mkdir(parents=True)
        shutil.copyfile(phm / "toolwear.toml", data / "toolwear.toml")
        self.rows(phm).to_csv(data / name / "summary.csv")
        if self.wear:
            (data / name / "wear.csv").write_text("\n".join(["cut,flute_1,flute_2,flute_3", *self.wear, ""]))
        if self.changed_after:
            with (data / "changes.csv").open("a") as changes:
                changes.write(("" if changes.tell() else "cutter,cut,reason\n") + f"{name},{self.changed_after},worn\n")

    def request(self, phm):
        """The same for the served model. None where a request cannot say it."""
        rows = self.rows(phm)
        cuts = {int(cut): {"cut": int(cut), "summary": row.dropna().to_dict()} for cut, row in rows.iterrows()}
        for cut, *flutes in (row.split(",") for row in self.wear):
            if int(cut) not in cuts or not "".join(flutes).isdecimal():
                return None
            cuts[int(cut)]["wear_um" if all(flutes) else "wear_at_least_um"] = max(map(float, filter(None, flutes)))
        *earlier, newest = cuts.values()
        return newest | {"earlier": earlier} | ({"changed_after": self.changed_after} if self.changed_after else {})

    def check(self, row):
        assert row["verdict"] in self.verdicts, row
        assert self.words in row["reason"], row
        assert self.wear_um[0] <= row["wear_um"] <= self.wear_um[1], row


CASES = {
    "sound": Case(("keep",), "nothing casts doubt"),
    "measured-worn": Case(("replace",), "180 µm at cut 150", wear=("150,176,180,171",), wear_um=(175, 190)),
    "measured-low": Case(("keep",), "", cuts=300, wear=("300,100,101,99",), wear_um=(95, 115)),
    "one-flute": Case(("replace",), "at least 300 µm at cut 140", wear=("140,300,,",), wear_um=(300, 400)),
    "one-low-flute": Case(("keep",), "", wear=("140,50,,",), wear_um=(80, 140)),
    "contradiction": Case(SAFE, "200 µm at cut 100", wear=("50,80,80,80", "100,200,200,200", "140,95,95,95")),
    "slight-contradiction": Case(
        SAFE, "contradicts that", wear=("20,60,60,60", "50,80,80,80", "100,170,170,170", "150,140,140,140")
    ),
    "broken": Case(("replace",), "'broken'", wear=("100,200,200,200", "140,broken,,"), wear_um=(200, 330)),
    "typed-wear": Case(("inspect",), "1050 µm at cut 119", wear=("100,60,60,60", "119,1050,99,99"), wear_um=(60, 95)),
    "typed-cut": Case(("inspect",), "for cut 1190", wear=("100,60,60,60", "1190,105,99,99"), wear_um=(60, 95)),
    "dropped-digit": Case(SAFE, "21 µm at cut 310", 315, ("10,40,40,40", "310,21,21,21"), wear_um=(170, 260)),
    "zeros": Case(SAFE, "0 µm at cut 300", 315, ("300,0,0,0", "310,0,0,0"), wear_um=(170, 260)),
    "cut-ahead": Case(("replace",), "for cut 350", 310, ("350,60,60,60",), wear_um=(170, 260)),
    "over": Case(SAFE, "'>200'", wear=("140,>200,>200,>200", "150,100,100,100")),
    "chipped-early": Case(SAFE, "At cut 8 ", 40, signals=times(3, 8, "F"), wear_um=(30, 130)),
    "blank": Case(SAFE, "Cut 315 has no usable signals", 315, signals=blank, wear_um=(130, 260)),
    "frozen": Case(SAFE, "repeat the cut before", 315, signals=frozen, wear_um=(130, 260)),
    "chipped-2": Case(SAFE, "At cut 100 the signals of Fx, Fy, Fz suddenly rose", signals=times(2, 100, "F")),
    "chipped-3": Case(SAFE, "At cut 150 the signals of Fx, Fy, Fz suddenly rose", signals=times(3, 150, "F")),
    "chipped-and-measured": Case(("keep",), "", wear=("120,95,96,97",), signals=times(2, 100, "F"), wear_um=(97, 125)),
    "hard-spot": Case(("keep",), "", signals=times(3, 140, "F", last=149), wear_um=(80, 140)),
    "snapped": Case(SAFE, "suddenly fell", signals=times(0.1, 150), wear_um=(80, 140)),
    "deaf": Case(SAFE, "Vx, Vy, Vz suddenly fell", 315, signals=times(0.01, 181, "V"), wear_um=(140, 260)),
    "quieter": Case(SAFE, "At cut 200", 315, signals=times(0.4, 200), wear_um=(140, 260)),
    "from-1000": Case(
        ("inspect",), "changes.csv", 20, signals=lambda rows: rows.rename(lambda cut: cut + 999), wear_um=(30, 110)
    ),
    "timestamps": Case(
        ("inspect",),
        "numbering",
        20,
        signals=lambda rows: rows.rename(lambda cut: 1798761600 + 90 * cut),
        wear_um=(30, 110),
    ),
    "from-1000-changed": Case(
        ("keep",), "", 20, signals=lambda rows: rows.rename(lambda cut: cut + 999), wear_um=(30, 110), changed_after=999
    ),
    "changed": Case(("keep",), "", 315, ("315,230,230,230",), second_tool, (30, 110), changed_after=315),
}
