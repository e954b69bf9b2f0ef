"""Both papers' experiments, as recipes."""

from toolwear_ml.recipes import BALANCERS, VIEWS

GAN_PAPER, GASF_PAPER = "gan-ensemble", "undersample-gasf"
CHALLENGER = "none-tracker"
"""The recipe put up against the papers' methods, named before any is run."""

WINDOW_RECIPES = [f"{balancer}-{classifier}" for balancer in BALANCERS for classifier in (*VIEWS, "ensemble")]
IMAGE_RECIPES = [
    "none-cifar",
    "none-cifar:severe_stage=true",
    "none-gasf",
    GASF_PAPER,
    f"{GASF_PAPER}:severe_stage=true",
    f"{GASF_PAPER}:image_channels=all",
    f"{GASF_PAPER}:image_magnitude=true",
    f"{GASF_PAPER}:image_channels=all:image_magnitude=true",
    f"{GASF_PAPER}:warm_start=true",
    "undersample-mtf",
]
CATALOGUE = [*WINDOW_RECIPES, *IMAGE_RECIPES, CHALLENGER]
FINALISTS = [GAN_PAPER, GASF_PAPER, "none-ensemble", "weights-ensemble", "cgan-ensemble"]


def reseeded(recipe: str, seed: int) -> str:
    return f"{recipe}:seed={seed}"


def unseeded(recipe: str) -> str:
    return ":".join(part for part in recipe.split(":") if not part.startswith("seed="))
