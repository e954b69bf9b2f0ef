"""Messages for the webhook. Each is kept until the receiver has accepted it."""

import logging
import os
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from toolwear_assets.home import BusyError, Home

URL_VARIABLE = "TOOLWEAR_WEBHOOK_URL"
_NOTE = "alerts.json"
_SECONDS_TO_ANSWER, _SECONDS_A_ROUND = 5, 20


@dataclass(frozen=True)
class Alert:
    """An alert on a `subject` is sent once: a later one is the same if it shares any of its `marks`."""

    message: dict[str, Any]
    subject: str | None = None
    marks: Collection[str] = ()


class _Outbox(BaseModel):
    format: Literal[1] = 1
    announced: dict[str, list[str]] = {}
    waiting: dict[str, dict[str, Any]] = {}


def has_webhook() -> bool:
    return bool(os.environ.get(URL_VARIABLE))


def announce(home: Home, alerts: Iterable[Alert], over: Iterable[str] = ()) -> None:
    """Queue the alerts that are new, and try to deliver them. A subject that is `over` can be announced again."""
    if not has_webhook():
        return
    with _editing(home) as outbox:
        for subject in over:
            outbox.announced.pop(subject, None)
        for alert in alerts:
            if set(alert.marks).isdisjoint(outbox.announced.get(alert.subject or "", ())):
                outbox.waiting[uuid.uuid4().hex] = alert.message | _of_rig(home.rig, alert.message["text"])
            if alert.subject:
                outbox.announced[alert.subject] = list(alert.marks)
    deliver(home)


def _of_rig(rig: str | None, text: str) -> dict[str, str]:
    return {"rig": rig, "text": f"{rig}: {text}"} if rig else {}


def deliver(home: Home) -> int:
    """POST the waiting messages, oldest first. Return how many still wait."""
    deadline = time.monotonic() + _SECONDS_A_ROUND
    with suppress(BusyError), home.lock("delivery", wait=False):
        for key, message in _read(home).waiting.items():
            if time.monotonic() > deadline or (accepted := _post(message | {"id": key})) is None:
                break
            if accepted:
                with _editing(home) as outbox:
                    del outbox.waiting[key]
    return len(_read(home).waiting)


def _post(message: dict[str, Any]) -> bool | None:
    """Return whether the receiver accepted it, or None if it did not answer."""
    import requests

    try:
        # A redirect that is followed becomes a GET without the message. The answer's body may never end.
        with requests.post(
            os.environ[URL_VARIABLE], json=message, timeout=_SECONDS_TO_ANSWER, allow_redirects=False, stream=True
        ) as answer:
            accepted, cause = answer.status_code // 100 == 2, f"HTTP {answer.status_code}"
    except requests.RequestException as error:
        # The error's own text would put the address, often a secret, into the log.
        accepted, cause = None, type(error).__name__
    if not accepted:
        logging.getLogger(__name__).warning("The webhook did not accept a `%s` message (%s).", message["event"], cause)
    return accepted


def _read(home: Home) -> _Outbox:
    with suppress(ValidationError):
        return _Outbox.model_validate_json(home.notes.read(_NOTE) or "{}")
    return _Outbox()


@contextmanager
def _editing(home: Home) -> Iterator[_Outbox]:
    with home.lock("alerts"):
        outbox = _read(home)
        yield outbox
        home.notes.write(_NOTE, outbox.model_dump_json())
