"""The optional webhook."""

import os
from typing import Any

from toolwear_assets.progress import logger

URL_VARIABLE = "TOOLWEAR_WEBHOOK_URL"


def notify(event: str, text: str, **details: Any) -> bool:
    """False if a webhook is set and did not accept the message."""
    if not (url := os.environ.get(URL_VARIABLE)):
        return True
    import requests

    try:
        requests.post(url, json={"event": event, "text": text, **details}, timeout=5).raise_for_status()
    except requests.RequestException as error:
        # The error's own text would put the address, often a secret, into the log.
        logger().warning("The webhook did not accept a `%s` message (%s).", event, type(error).__name__)
        return False
    return True
