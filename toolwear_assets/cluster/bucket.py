"""The S3-compatible store, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError
from upath import UPath

from toolwear_ml.errors import InputError


def open_bucket(url: str) -> Any:
    """It answers as a `Path` does. Its listings are never cached, since other machines write to it."""
    return UPath(url, use_listings_cache=False)


@contextmanager
def reaching(bucket: object) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, PermissionError) as error:
        raise InputError(
            f"{bucket} is out of reach ({error}). Check the store, AWS_ENDPOINT_URL and the AWS_ keys."
        ) from None
