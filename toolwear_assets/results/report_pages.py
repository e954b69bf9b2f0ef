"""Writes a rig's report and comparison, from what is stored and from whichever version is champion now."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from toolwear_assets.home import Home
from toolwear_assets.promotion import Versions, why_champion, why_not_champion
from toolwear_assets.registry import Registry
from toolwear_assets.results.champion import Champion
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.noted import Noted
from toolwear_assets.results.reports import SECTIONS
from toolwear_assets.results.tracker import EVALUATION_FILE
from toolwear_assets.store import Entry, LostError
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from toolwear_ml.report.page import Heading, Training, Version

_UNKNOWN = "MLflow did not answer, so its date and its decision are not shown."


class Shown(Noted):
    """What the pages were last made of: two stored results, the newest candidate's number, and the champion's run."""

    NOTE = "reports.json"

    training: str = "none"
    comparison: str = "none"
    candidate: str | None = None
    champion: str | None = None


def is_published(home: Home, training: Entry) -> bool:
    """Return whether the report is of that training and of the home's champion, with a comparison beside it."""
    shown = Shown.load(home)
    is_current = (shown.training, shown.champion) == (training.version, Registry(home).last_known_run())
    return is_current and home.report("index").exists() and home.report("comparison").exists()


def publish_report(home: Home, training: Entry | None = None, candidate: str | None = None) -> str:
    """Write the report and return its address. What is not given stays as it was last shown."""
    from toolwear_ml.report.page import report_html

    with home.lock("reports"):
        shown, standing = Shown.load(home), _Standing.of(Registry(home))
        entry = training or home.store.named("evaluation_report", shown.training)
        shown.training, shown.candidate = entry.version, candidate or shown.candidate
        newest = None
        with suppress(*([] if training else [LostError])):
            newest = _training(entry, standing)
        champion, refused = standing.champion_shown(), standing.candidate_shown(shown.candidate)
        heading = _heading(home, entry if newest else None, standing.champion)
        if not home.report("comparison").exists():
            _write_comparison(home, home.store.named("experiment_comparison", shown.comparison), heading)
        address = home.publish("index", report_html(heading, champion, refused, newest))
        shown.champion = standing.champion.run if standing.champion and standing.versions else None
        shown.save(home)
    return address


def show_champion(home: Home, candidate: str | None = None) -> None:
    """Write the report after a decision. The decision stands even if that fails, and the next run writes it."""
    try:
        publish_report(home, candidate=candidate)
    except (InputError, OSError) as error:
        logging.getLogger(__name__).warning("The report could not be brought up to date. %s", error)


def publish_comparison(home: Home, comparison: Entry) -> str:
    """Write the comparison and return its address."""
    with home.lock("reports"):
        address = _write_comparison(home, comparison, _heading(home, comparison, None))
        Shown.load(home).model_copy(update={"comparison": comparison.version}).save(home)
    return address


@dataclass(frozen=True)
class _Standing:
    """The champion among the registered versions. There are none of those while MLflow does not answer."""

    registry: Registry
    champion: Champion | None
    versions: Versions

    @classmethod
    def of(cls, registry: Registry) -> Self:
        champion = registry.last_known_champion()
        with suppress(InputError):
            champion = registry.champion_or_cached()
            if champion and champion.version in (versions := registry.versions()):
                return cls(registry, champion, versions)
        return cls(registry, champion, {})

    def champion_shown(self) -> "Version | None":
        from toolwear_ml.report.page import Version

        if not self.champion:
            return None
        number = self.champion.version
        decision = why_champion(self.versions[number], self.versions) if self.versions else _UNKNOWN
        return Version(number, self._date(number), decision, self.champion.package.evaluation())

    def candidate_shown(self, number: str | None) -> "Version | None":
        from toolwear_ml.report.page import Version

        version = self.versions.get(number or next(reversed(self.versions), ""))
        if not (version and self.champion) or self.number_of(version.tags.get("fingerprint")) == self.champion.version:
            return None
        with suppress(InputError):
            number, evaluation = str(version.version), self.registry.package(version).evaluation()
            return Version(number, self._date(number), why_not_champion(version), evaluation)
        return None

    def number_of(self, fingerprint: str | None) -> str | None:
        if self.champion and self.champion.package.provenance["fingerprint"] == fingerprint:
            return self.champion.version
        found = (
            number for number, each in reversed(self.versions.items()) if each.tags.get("fingerprint") == fingerprint
        )
        return next(found, None)

    def _date(self, number: str) -> str | None:
        if not (version := self.versions.get(number)):
            return None
        # A moved home registers its versions again, and keeps each one's first date as a tag.
        milliseconds = int(version.tags.get("created", version.creation_timestamp))
        return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def _training(entry: Entry, standing: _Standing) -> "Training":
    from toolwear_ml.evaluation.wear_result import TrackerEvaluation
    from toolwear_ml.report.page import Training

    folder, facts = entry.folder, entry.facts
    evaluation, sections = ((folder / name).read_text(encoding="utf-8") for name in (EVALUATION_FILE, SECTIONS))
    version = standing.number_of(facts["candidate"])
    return Training(TrackerEvaluation.from_json(evaluation), version, facts["stages"], facts["quarantined"], sections)


def _heading(home: Home, entry: Entry | None, champion: Champion | None) -> "Heading":
    from toolwear_ml.report.page import Heading

    is_simulated = bool(champion and champion.package.rig.simulated)
    if entry:
        facts = entry.facts
        return Heading(
            home.rig or facts["data"], facts["preset"], facts["simulated"] or is_simulated, home.reports_folder
        )
    if not champion:
        raise InputError(f"{home} has nothing to report on yet.")
    preset = champion.package.provenance["settings"]["preset"]
    return Heading(Fleet.load(home).rig_name(home), preset, is_simulated, home.reports_folder)


def _write_comparison(home: Home, entry: Entry, without_it: "Heading") -> str:
    from toolwear_ml.report.page import comparison_html

    try:
        page = comparison_html(_heading(home, entry, None), (entry.folder / SECTIONS).read_text(encoding="utf-8"))
    except LostError:
        page = comparison_html(without_it, None)
    return home.publish("comparison", page)
