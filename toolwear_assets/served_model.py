"""The registered models' code, which model_loader.py runs. It needs toolwear_ml alone."""

import json
import os
import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import ModelConfig, set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from toolwear_ml.errors import InputError
from toolwear_ml.serving.model import WearModel
from toolwear_ml.serving.refusals import brief, parsed
from toolwear_ml.serving.requests import Request, StageAnswer, StageRequest, answer, answer_stage
from toolwear_ml.timestamps import timestamp

_LIMIT_VARIABLE, _DEFAULT_LIMIT_MB = "TOOLWEAR_MAX_REQUEST_MB", 64


class _Verdicts:
    def load_context(self, context: PythonModelContext) -> None:
        folder = Path(context.artifacts["model"])
        self.model = WearModel.load(folder)
        # Labels that it was trained on have passed screening, or been released by a person.
        self.released = set(json.loads((folder / "provenance.json").read_bytes())["label_versions"].values())

    def predict(self, context: PythonModelContext, model_input: list[Request], params: Any = None):  # type: ignore[no-untyped-def]
        return _answers(context, Request, model_input, lambda request: answer(self.model, request, self.released))


class _Stages:
    def load_context(self, context: PythonModelContext) -> None:
        from toolwear_ml.serving.stages import StageModel

        self.model = StageModel.load(context.artifacts["model"])

    def predict(
        self, context: PythonModelContext, model_input: list[StageRequest], params: Any = None
    ) -> list[StageAnswer]:
        return _answers(
            context, StageRequest, model_input, lambda request: answer_stage(self.model, request).model_dump()
        )


# MLflow reads the signature from the hints of `predict`. It also checks requests against them, quoting the whole of
# a bad one, unless `predict` is inherited.
class ServedModel(_Verdicts, PythonModel):
    pass


class ServedNetwork(_Stages, PythonModel):
    pass


def _answers(context: PythonModelContext, kind: Any, inputs: Any, reply: Callable[[Any], dict[str, Any]]) -> list[Any]:
    source = {"model_version": context.model_config["model_version"], "scored_at": timestamp()}
    try:
        return [reply(request) | source for request in parsed(kind, inputs)]
    except InputError as error:
        raise MlflowException.invalid_parameter_value(brief(str(error))) from None


def _refusing_briefly(invoke: Callable[[Any], Awaitable[Any]]) -> Callable[[Any], Awaitable[Any]]:
    """Return the scoring server's endpoint with a limit on a request's size, and errors that do not quote it."""
    from starlette import requests, responses

    limit_mb = float(os.environ.get(_LIMIT_VARIABLE, _DEFAULT_LIMIT_MB))
    too_large = f"The request is over {limit_mb:g} MB. Send fewer cuts at once, or raise {_LIMIT_VARIABLE}."

    def refusal(status: int, message: str, code: str = "BAD_REQUEST") -> responses.Response:
        return responses.JSONResponse({"error_code": code, "message": brief(message)}, status)

    @wraps(invoke)
    async def endpoint(request: requests.Request) -> responses.Response:
        if int(request.headers.get("content-length", 0)) > limit_mb * 1e6:
            return refusal(413, too_large)
        if "content-type" not in request.headers:
            return refusal(415, "Send the header Content-Type: application/json.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit_mb * 1e6:
                return refusal(413, too_large)

        async def receive() -> dict[str, Any]:
            return {"type": "http.request", "body": bytes(body)}

        try:
            return await invoke(requests.Request(request.scope, receive))
        except MlflowException as error:
            if isinstance(error.__cause__, json.JSONDecodeError | UnicodeDecodeError):
                return refusal(400, f"The request is not valid JSON in UTF-8: {error.__cause__}.")
            # The server has put the request in front of `error.message`, but not of its text.
            return refusal(error.get_http_status_code(), str(error), error.error_code)
        except (ValueError, RecursionError) as error:
            return refusal(400, f"The request cannot be read: {error}.")

    return endpoint


# `mlflow models serve` reads any body whole, quotes it in errors that never reach a model, and takes no middleware.
# It loads the model before it wraps its endpoint in this private handler, and a model pins MLflow's version.
if "mlflow.pyfunc.scoring_server.app" in sys.modules:
    sys.modules["mlflow.pyfunc.scoring_server"]._async_catch_mlflow_exception = _refusing_briefly  # type: ignore[attr-defined]

set_model(ServedNetwork() if ModelConfig().get("answers") == "stages" else ServedModel())
