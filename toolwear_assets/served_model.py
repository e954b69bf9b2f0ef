"""The registered model's code, as MLflow stores and runs it. It needs toolwear_ml alone."""

import json
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from toolwear_ml.errors import InputError
from toolwear_ml.serving.model import WearModel
from toolwear_ml.serving.requests import Request, answer


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        folder = Path(context.artifacts["model"])
        self.model = WearModel.load(folder)
        # Labels that it was trained on have passed screening, or been released by a person.
        self.released = set(json.loads((folder / "provenance.json").read_bytes())["label_versions"].values())

    def predict(self, context: PythonModelContext, model_input: list[Request], params: Any = None):  # type: ignore[no-untyped-def]
        try:
            return [answer(self.model, request, self.released) for request in model_input]
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(ServedModel())
