"""The one settings model behind the command line, Dagster's launchpad and MLflow's parameters."""

import difflib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolwear_ml.errors import InputError

_PAPER = {
    "max_folds": 10,
    "cwt_scales": 64,
    "image_size": 256,
    "images_per_cut": 95,
    "gan_epochs": 800,
    "gan_steps": 0,
    "view_epochs": 100,
    "view_steps": 0,
    "image_epochs": 30,
    "image_steps": 0,
    "image_batch": 100,
}


class Settings(BaseModel):
    """Defaults are the `quick` preset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: Literal["quick", "paper"] = Field(
        "quick", description="`quick`: small images and step budgets. `paper`: the papers' sizes and epochs."
    )
    recipes: list[str] = Field(
        ["none-tracker", "weights-time", "gan-ensemble", "undersample-gasf"],
        min_length=1,
        description="What to train, each `balancer-classifier`. The first network is offered to the tracker.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds every balancer and network.")
    max_folds: int = Field(4, ge=2, description="Past this many, cutters are held out in this many groups.")
    replace_risk: float = Field(
        0.1, gt=0, lt=0.5, description="The chance of cutting past the wear limit at which to replace."
    )
    promotion_margin: float = Field(
        0.05,
        ge=0,
        description="How much more error, as a share, a candidate may have and still become champion.",
    )
    settle_seconds: float = Field(3, ge=0, description="How long a file must lie unchanged before a sensor reads it.")
    retrain_after_seconds: float = Field(
        120, ge=0, description="How long labelled data must lie unchanged before the sensor retrains."
    )
    max_cut_partitions: int = Field(
        100_000, ge=1, description="Only this many of a rig's newest cuts are partitions. Older ones are still used."
    )

    severe_stage: bool = Field(False, description="Give the classifiers one more stage, just before failure.")
    severe_from: float = Field(
        2 / 3, gt=0, lt=1, description="How far through the stage before failure the severe stage starts."
    )
    warm_start: bool = Field(
        False,
        description="Start from networks trained without the last cutter, and take a quarter of the steps.",
    )

    window_samples: int = Field(250, ge=64, le=2048, description="Length of a window for the GAN and views.")
    windows_per_cut: int = Field(14, ge=1, le=1000, description="Windows taken from a cut, evenly spread.")
    cwt_scales: int = Field(16, ge=1, le=128, description="Number of wavelet scales, all below Nyquist.")

    image_size: int = Field(64, ge=16, le=512, description="Side of a GASF image in pixels.")
    images_per_cut: int = Field(14, ge=1, le=1000, description="Most images taken from a cut.")
    image_samples: int = Field(
        0,
        ge=0,
        description="Samples behind an image. 0: seven revolutions, or 2,000 if the speed is unknown.",
    )
    image_channels: list[str] = Field([], description="Channels to image, or `all`. Empty: the first three.")
    image_magnitude: bool = Field(False, description="Give image networks the level and spread that imaging loses.")

    gan_epochs: int = Field(800, ge=1, description="Passes of a GAN over its training windows.")
    gan_steps: int = Field(100, ge=0, description="Most GAN steps for each minority stage. 0: no limit.")
    view_epochs: int = Field(30, ge=1, description="Passes of a view CNN over its training windows.")
    view_steps: int = Field(200, ge=0, description="Most steps for a view CNN. 0: no limit.")
    image_epochs: int = Field(30, ge=1, description="Passes of an image CNN over its training images.")
    image_steps: int = Field(200, ge=0, description="Most steps for an image CNN. 0: no limit.")
    image_batch: int = Field(32, ge=2, description="Images in a training step.")

    @field_validator("recipes", "image_channels", mode="before")
    @classmethod
    def _split_text(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value

    @classmethod
    def resolve(cls, overrides: Mapping[str, Any]) -> Self:
        """The preset named in `overrides`, with the rest of them on top."""
        for name in overrides.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(cls.model_fields)}."
            raise InputError(f"There is no setting `{name}`. {remedy}")
        preset = _PAPER if overrides.get("preset") == "paper" else {}
        try:
            return cls(**{**preset, **overrides})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Setting `{first['loc'][0]}` is {first['input']!r}. {first['msg']}.") from None

    def of_training(self) -> dict[str, Any]:
        """Without those that only say when to act."""
        return self.model_dump(exclude={"settle_seconds", "retrain_after_seconds", "max_cut_partitions"})

    def pick(self, *prefixes: str) -> dict[str, Any]:
        return {name: value for name, value in self if name.startswith(prefixes)}


def settings_table() -> str:
    """Markdown, as the command line prints it and the docs hold it."""

    def shown(value: object) -> str:
        return (
            ",".join(value) if isinstance(value, list) else f"{value:.4g}" if isinstance(value, float) else str(value)
        )

    rows = [
        f"| `{name}` | {shown(field.default)} | {_PAPER.get(name, '')} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    return "\n".join(["| setting | default | `paper` | meaning |", "|---|---|---|---|", *rows])
