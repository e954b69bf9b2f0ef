"""The fleet's state and its live accuracy, as Prometheus metrics."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolwear_assets.home import Home
from toolwear_assets.record import open_record
from toolwear_assets.results.fleet import plant_status
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.accuracy import by_version
from toolwear_ml.report.status import VERDICTS, RigStatus

_ESTIMATES = {
    "cut": "The number of the last cut that was scored.",
    "wear_um": "Estimated flank wear of the worst flute.",
    "low_um": "Lower end of the wear's 90% interval.",
    "high_um": "Upper end of the wear's 90% interval.",
    "cuts_left": "Estimated cuts to the wear limit.",
    "cuts_left_low": "Lower end of the 90% interval of cuts left.",
    "cuts_left_high": "Upper end of the 90% interval of cuts left.",
}
_ACCURACY = {
    "measurements": "Measurements that came after an estimate of their cut.",
    "mae_um": "Mean absolute error of those estimates.",
    "coverage": "Share of those measurements that the 90% interval held.",
    "held_out_mae_um": "The version's mean absolute error on held-out cutters.",
    "held_out_coverage": "The version's coverage on held-out cutters.",
}
_HELP = {
    "model_version": "The champion's version at the last scoring.",
    "wear_limit_um": "The wear limit.",
    "simulated": "1 if the cutters or the model are simulated.",
    "scored_timestamp_seconds": "When the rig was last scored.",
    "scoring_failed": "1 if the rig could not be scored, or its verdicts could not be recorded.",
    "cutters": "Running cutters with that verdict.",
    "verdict": "1 for the running cutter's verdict, and 0 for the others.",
    "arrived_timestamp_seconds": "When the running cutter's newest cut arrived.",
    **_ESTIMATES,
    **{f"live_{name}": text for name, text in _ACCURACY.items()},
}

Sample = tuple[str, dict[str, str], Any]


@dataclass(frozen=True)
class FleetCollector(Collector):
    home: Home

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"toolwear_{name}", text) for name, text in _HELP.items()}
        for rig in plant_status(self.home):
            for name, labels, value in (*_state(rig), *self._accuracy(rig)):
                if value is not None:
                    families[name].add_sample(families[name].name, {"rig": rig.name} | labels, float(value))
        yield from families.values()

    def _accuracy(self, rig: RigStatus) -> Iterator[Sample]:
        try:
            with open_record(self.home, rig.name) as record:
                versions = by_version(record.outcomes())
        except InputError as error:
            logging.getLogger(__name__).warning("Live accuracy is left out. %s", error)
            return
        for version, accuracy in versions.items():
            yield from (
                (f"live_{name}", {"model_version": str(version)}, getattr(accuracy, name)) for name in _ACCURACY
            )


def _state(rig: RigStatus) -> Iterator[Sample]:
    yield "model_version", {}, rig.model_version
    yield "wear_limit_um", {}, rig.rig and rig.rig.wear_limit_um
    yield "simulated", {}, rig.simulated
    yield "scored_timestamp_seconds", {}, rig.scored_at and rig.scored_at.timestamp()
    yield "scoring_failed", {}, bool(rig.failure or rig.unrecorded)
    yield from (("cutters", {"verdict": verdict}, count) for verdict, count in rig.counts.items())
    for status in rig.running:
        cutter = {"cutter": status.name}
        yield from (("verdict", cutter | {"verdict": verdict}, verdict == status.verdict) for verdict in VERDICTS)
        yield "arrived_timestamp_seconds", cutter, status.arrived.timestamp()
        yield from ((name, cutter, status.latest.get(name)) for name in _ESTIMATES)
