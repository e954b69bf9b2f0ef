"""The promotion rule applied to the registry's history, and a person's say over it.

The history is in the versions' tags:

- `was_champion`: it has had the alias.
- `replaced`: the version that it took the alias from, when `promoted_after` was the newest.
- `fresh_start`: the champions before it no longer bind a candidate.
- `overruled`: a person promoted it.
- `rolled_back`: a person took the alias from it.
- `held_after`: a person gave the alias back to it, when that version was the newest.
- `copy_of`: it stands in for that version, whose files were damaged.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from toolwear_assets.registry import Registry, no_champion
from toolwear_ml.errors import DamagedError, InputError
from toolwear_ml.promotion.decision import AskChampion, decide
from toolwear_ml.promotion.evidence import Record

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

Versions = dict[str, "ModelVersion"]
_MOVED = "A person moved the alias to it in MLflow."


def consider(registry: Registry, version: "ModelVersion", margin: float, ask_champion: AskChampion) -> str:
    """Promote a version if the rule allows it, and return the reason. Call it holding the promotion lock."""
    number, champion, versions = str(version.version), registry.verified_champion(), registry.versions()
    overrule = f"`toolwear promote {number}` overrules this."
    if champion and champion.version == number:
        return "It is already champion."
    if champion and version.tags.get("rolled_back") == "true":
        return f"Not promoted: it was rolled back. {overrule}"
    candidate = registry.package(version).record()
    if champion is None:
        decision = decide(candidate, None, margin)
    else:
        current = versions[champion.version]
        registry.tag(current, was_champion="true")
        decision = decide(
            candidate,
            champion.package.record(),
            margin,
            earlier=_records(registry, _earlier_champions(current, versions)),
            before_rollback=list(_records(registry, _before_rollback(registry, current, version, versions)).values()),
            ask_champion=ask_champion,
        )
    reason = decision.reason if decision.promote else f"{decision.reason} {overrule}"
    registry.tag(version, decision=reason)
    if decision.promote:
        history = _succession(champion.version if champion else None, versions, fresh_start=decision.outgrown)
        registry.make_champion(version, **history, held_after="")
    return reason


def promote(registry: Registry, number: int) -> str:
    """Make a version champion whatever the rule says of it, and return what was done."""
    with registry.home.lock("promotion"):
        versions, current = registry.versions(), registry.aliased()
        if not versions:
            raise no_champion(registry.home)
        if str(number) not in versions:
            raise InputError(f"There is no version {number}. Give one of {', '.join(versions)}.")
        replaced = str(current.version) if current else None
        if replaced == str(number):
            return f"Version {number} is already champion."
        version = versions[str(number)]
        # Going back to an older version holds as a rollback does, or the next run would undo it.
        held_after = list(versions)[-1] if current and _rank(version) < _rank(current) else ""
        history = _succession(replaced, versions, fresh_start=True)
        registry.make_champion(version, **history, held_after=held_after, overruled="true")
    instead = f", in place of version {replaced}. `toolwear rollback` undoes this" if replaced else ""
    return f"Version {number} is champion{instead}."


def roll_back(registry: Registry, to: int | None = None) -> str:
    """Make version `to` champion, by default the one that the champion replaced, and return what was done."""
    with registry.home.lock("promotion"):
        if (current := registry.aliased()) is None:
            raise no_champion(registry.home)
        target, versions = str(to or current.tags.get("replaced", "")), registry.versions()
        others = [number for number in versions if number != str(current.version)]
        if target not in others:
            cause = f"Version {to} cannot replace it" if to else "It replaced no other"
            remedy = f"Give --to with one of {', '.join(others)}." if others else "There is no other version."
            raise InputError(f"The champion is version {current.version}. {cause}. {remedy}")
        registry.make_champion(versions[target], rolled_back="false", held_after=list(versions)[-1])
        registry.tag(current, rolled_back="true")
    return (
        f"Version {target} is champion, in place of version {current.version}. "
        "Nothing is promoted by itself until a new labelled cutter arrives."
    )


def restore(registry: Registry, copy: "ModelVersion", damaged: "ModelVersion | None") -> None:
    """Make a new copy of the champion stand in its place in the history."""
    history = {}
    if damaged and damaged.tags.get("fingerprint") == copy.tags["fingerprint"]:
        kept = ("decision", "replaced", "promoted_after", "fresh_start", "held_after", "overruled")
        history = {name: damaged.tags[name] for name in kept if name in damaged.tags} | {"copy_of": str(_rank(damaged))}
    registry.make_champion(copy, **history)


def why_champion(champion: "ModelVersion", versions: Versions) -> str:
    """Return how it came to have the alias, with the rule's last decision on it."""
    tags, decision = champion.tags, champion.tags.get("decision", "")
    if tags.get("rolled_back") == "true":
        by_hand = _MOVED
    elif tags.get("held_after") or _later_champions(champion, versions):
        by_hand = "A person went back to it from a later version."
    elif tags.get("overruled") == "true":
        by_hand = "A person promoted it."
    elif not decision.startswith("Promoted"):
        by_hand = _MOVED if decision else "The promotion rule has not judged it."
    else:
        replaced = tags.get("replaced")
        return decision.replace("the champion's", f"version {replaced}'s") if replaced else decision
    return f"{by_hand} The rule had said: “{_without_remedy(decision)}”" if decision else by_hand


def why_not_champion(version: "ModelVersion") -> str:
    decision = version.tags.get("decision", "The promotion rule has not judged it yet.")
    if version.tags.get("rolled_back") == "true":
        return f"It was rolled back. `toolwear promote {version.version}` undoes that."
    if decision.startswith("Promoted") or version.tags.get("overruled") == "true":
        return "It was champion until a person moved the alias."
    return decision


def _without_remedy(decision: str) -> str:
    return decision.partition(" `toolwear promote")[0]


def _later_champions(champion: "ModelVersion", versions: Versions) -> list[int]:
    """Return the versions that have had the alias since the champion last took it by the rule or by a command."""
    tags = champion.tags
    accounted_for = max(_rank(champion), int(tags.get("held_after") or 0), int(tags.get("promoted_after") or 0))
    return [_rank(each) for each in versions.values() if _was_champion(each) and _rank(each) > accounted_for]


def _succession(replaced: str | None, versions: Versions, fresh_start: bool) -> dict[str, str]:
    return {
        "replaced": replaced or "",
        "promoted_after": list(versions)[-1],
        "fresh_start": str(fresh_start).lower(),
        "rolled_back": "false",
    }


def _rank(version: "ModelVersion") -> int:
    return int(version.tags.get("copy_of", version.version))


def _earlier_champions(champion: "ModelVersion", versions: Versions) -> list["ModelVersion"]:
    """Return the champion's forerunners, back to a fresh start."""
    found, version = {str(champion.version): champion}, champion
    while version.tags.get("fresh_start") != "true" and (number := version.tags.get("replaced", "")) not in found:
        if number not in versions:
            break
        version = found[number] = versions[number]
    return list(found.values())[1:]


def _before_rollback(
    registry: Registry, champion: "ModelVersion", candidate: "ModelVersion", versions: Versions
) -> list["ModelVersion"]:
    """Return the versions that there were when the alias went back to the champion. None if it never did."""
    held_after = int(champion.tags.get("held_after") or 0)
    if later := _later_champions(champion, versions):
        # The alias was moved back in MLflow, or by a toolwear that left no mark. This is the first decision since.
        held_after = max(*later, *(int(number) for number in versions if number != str(candidate.version)))
        registry.tag(champion, held_after=str(held_after))
    if not held_after:
        return []
    undone = [each for each in versions.values() if each.tags.get("rolled_back") == "true"]
    return [champion, *undone, *(each for each in versions.values() if _rank(champion) < _rank(each) <= held_after)]


def _was_champion(version: "ModelVersion") -> bool:
    """A version of format 1 has the tag `bytes`, and no `was_champion`."""
    tags = version.tags
    return "was_champion" in tags or tags.get("rolled_back") == "true" or {"bytes", "replaced"} <= tags.keys()


def _records(registry: Registry, versions: Iterable["ModelVersion"]) -> dict[str, Record]:
    records = {}
    for version in versions:
        with suppress(DamagedError):
            records[str(version.version)] = registry.package(version).record()
    return records
