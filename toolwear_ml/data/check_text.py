"""A check's report, for the terminal."""

import pandas as pd

from toolwear_ml.data.check import Report, has_usable_cuts
from toolwear_ml.data.spelling import listed
from toolwear_ml.rig import Rig

_SHOWN_OF_A_KIND = 5


def describe(report: Report) -> str:
    """Return the text of a report from `check_path`. If no cut is usable, its first line says so."""
    if has_usable_cuts(report) or "error" in report:
        return _describe(report)
    finding = "This cut is not usable." if "rows" in report else "Not one cut is usable."
    return f"{finding} The reasons are below.\n\n{_describe(report)}"


def _describe(report: Report) -> str:
    if "rigs" in report:
        return "\n\n".join(f"{'Rig:':13}{name}\n{describe(rig)}" for name, rig in report["rigs"].items())
    if "error" in report:
        return f"It does not open. {report['error']}"
    lines = _describe_folder(report) if "cutters" in report else _describe_file(report)
    return "\n".join([*lines, "", *_describe_faults(report["faults"])])


def _describe_file(report: Report) -> list[str]:
    rate = f" at {report['sample_rate_hz']:,g} Hz" if report["sample_rate_hz"] else ""
    channels = pd.DataFrame(report["channels"]).rename(columns={"name": "channel"})
    channels = channels if channels["unit"].any() else channels.drop(columns="unit")
    return [
        f"{report['path']}: {report['rows']:,} rows{rate}",
        "",
        channels.astype({"mean": float, "std": float}).to_string(index=False, float_format="{:.5g}".format),
    ]


def _describe_folder(report: Report) -> list[str]:
    rig = Rig(**report["rig"])
    stages = "".join(
        f"{name} to {limit:g} µm, " for name, limit in zip(rig.stage_names, rig.stage_limits_um, strict=False)
    )
    facts = {
        "Data": report["path"] + (" (simulated)" if rig.simulated else ""),
        "Channels": ", ".join(rig.channels),
        "Sample rate": rig.sample_rate_hz and f"{rig.sample_rate_hz:,g} Hz",
        "Spindle": rig.spindle_rpm and f"{rig.spindle_rpm:,g} rpm",
        "Stages": stages and f"{stages}then {rig.stage_names[-1]}",
        "Wear limit": rig.wear_limit_um and f"{rig.wear_limit_um:g} µm",
        "Conditions": ", ".join(report["conditions"]),
    }
    cutters = pd.DataFrame.from_dict(report["cutters"], orient="index")
    cutters["source"] = cutters.pop("waveforms").map({True: "waveforms", False: "summary"})
    return [*(f"{name + ':':13}{fact}" for name, fact in facts.items() if fact), "", cutters.to_string()]


def _describe_faults(faults: list[Report]) -> list[str]:
    lines = [f"Faults: {len(faults):,}" if faults else "No faults found."]
    for kind in dict.fromkeys(fault["kind"] for fault in faults):
        alike = [fault for fault in faults if fault["kind"] == kind]
        lines.append(f"  {kind} ({len(alike):,})")
        lines += [f"    {_place(f)}{': ' if _place(f) else ''}{f['message']}" for f in alike[:_SHOWN_OF_A_KIND]]
        if rest := alike[_SHOWN_OF_A_KIND:]:
            places = listed(dict.fromkeys(filter(None, map(_place, rest))), 8)
            lines.append(f"    also {places or f'{len(rest)} more'}; --json lists them all")
    return lines


def _place(fault: Report) -> str:
    return f"{fault['cutter'] or ''}{'' if fault['cut'] is None else ' cut ' + str(fault['cut'])}".strip()
