"""State that a home keeps as one of its notes."""

from contextlib import suppress
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from toolwear_assets.home import Home


class Noted(BaseModel):
    """A note that is missing or cannot be read loads as the defaults."""

    NOTE: ClassVar[str]

    @classmethod
    def load(cls, home: Home) -> Self:
        with suppress(ValidationError):
            return cls.model_validate_json(home.notes.read(cls.NOTE) or "{}")
        return cls()

    def save(self, home: Home) -> None:
        home.notes.write(self.NOTE, self.model_dump_json())
