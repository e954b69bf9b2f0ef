"""A recipe is a balancer and a classifier, with any settings of its own: `undersample-gasf:seed=1`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from toolwear_ml.errors import InputError
from toolwear_ml.plugins import Plugin, by_name, installed
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings

# Only names are here, so that a recipe is read without torch. See views/named.py and balance/resampling.py.
VIEWS = ("time", "fft", "cwt")
IMAGE_NETWORKS = ("gasf", "cifar", "mtf")
CLASSIFIERS = (*VIEWS, "ensemble", *IMAGE_NETWORKS, "tracker")
GANS = ("gan", "cgan")
RESAMPLERS = ("augment", "smote", "undersample")
BALANCERS = ("none", *RESAMPLERS, "weights", *GANS)

_SET_FOR_THE_WHOLE_RUN = ("preset", "recipes", "max_folds", "replace_risk")


@dataclass(frozen=True)
class Recipe:
    name: str
    balancer: str
    classifier: str
    settings: Settings

    @classmethod
    def parse(cls, name: str, settings: Settings) -> Self:
        method, *options = name.split(":")
        balancer, _, classifier = method.partition("-")
        if not (_is_known(balancer, BALANCERS, added_balancers) and _is_known(classifier, CLASSIFIERS, added_views)):
            balancers, classifiers = [*BALANCERS, *added_balancers()], [*CLASSIFIERS, *added_views()]
            raise InputError(
                f"`{name}` is not a recipe. Write balancer-classifier, with a balancer from "
                f"{', '.join(balancers)} and a classifier from {', '.join(classifiers)}. "
                "Any other needs its plug-in installed."
            )
        if balancer in GANS and classifier in IMAGE_NETWORKS:
            raise InputError(f"`{name}`: a GAN makes windows, not images. Try undersample-{classifier}.")
        if classifier == "tracker" and balancer != "none":
            raise InputError(f"`{name}`: the tracker estimates wear and needs no balancer. Write none-tracker.")
        if set(name) & set("|,[]"):
            raise InputError(f"`{name}`: a recipe's name cannot hold | , [ or ]. Join channels with +.")
        own = {key: value.replace("+", ",") for key, _, value in (option.partition("=") for option in options)}
        if fixed := [key for key in own if key in _SET_FOR_THE_WHOLE_RUN]:
            raise InputError(f"`{name}`: `{fixed[0]}` applies to the whole run. Set it outside the recipe.")
        return cls(name, balancer, classifier, Settings.resolve(settings.model_dump() | own))

    @property
    def is_network(self) -> bool:
        return self.classifier != "tracker"

    @property
    def reads_images(self) -> bool:
        return self.classifier in IMAGE_NETWORKS

    @property
    def members(self) -> tuple[str, ...]:
        return VIEWS if self.classifier == "ensemble" else (self.classifier,)

    def staged(self, rig: Rig) -> Rig:
        """`rig` with the stage limits that this recipe classifies by."""
        if not self.settings.severe_stage:
            return rig
        *_, below, failure = (0, *rig.stage_limits_um)
        severe = round(below + self.settings.severe_from * (failure - below), 6)
        return rig.model_copy(update={"stage_limits_um": (*rig.stage_limits_um[:-1], severe, failure)})


def added_views() -> dict[str, Plugin]:
    return by_name("view", CLASSIFIERS)


def added_balancers() -> dict[str, Plugin]:
    return by_name("balancer", BALANCERS)


def plugins_of(recipe: str) -> list[Plugin]:
    """Return the installed plug-ins that a recipe's name asks for. The name need not be valid."""
    balancer, _, classifier = recipe.partition(":")[0].partition("-")
    views = [] if classifier in CLASSIFIERS else [each for each in installed("view") if each.name == classifier]
    return views + ([] if balancer in BALANCERS else [each for each in installed("balancer") if each.name == balancer])


def _is_known(name: str, built_in: tuple[str, ...], added: Callable[[], dict[str, Plugin]]) -> bool:
    return name in built_in or name in added()


def recipes_of(settings: Settings) -> list[Recipe]:
    return [Recipe.parse(name, settings) for name in dict.fromkeys(settings.recipes)]


def offered_recipe(settings: Settings) -> Recipe | None:
    """The recipe whose outputs the tracker may use."""
    return next((recipe for recipe in recipes_of(settings) if recipe.is_network), None)
