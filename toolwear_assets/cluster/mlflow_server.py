"""MLflow as a server that all the machines use."""

from dataclasses import dataclass

import requests

from toolwear_assets.home import Home
from toolwear_assets.mlflow_store import EXPERIMENT, MlflowStore, ui_address
from toolwear_ml.errors import InputError

_REPORTS = "toolwear reports"
_SECONDS_TO_ANSWER = 15


@dataclass(frozen=True)
class MlflowServer(MlflowStore):
    home: Home
    address: str

    @property
    def uri(self) -> str:
        return self.address

    def aliased_run(self, model: str, alias: str) -> str | None:
        return self._ask("registered-models/alias", name=model, alias=alias).get("model_version", {}).get("run_id")

    def show(self, file: str, page: str) -> str:
        """Puts a page in the one run that holds the reports, and gives its address in MLflow's UI."""
        client = self.connect()
        with self.home.lock("mlflow"):
            experiment = self._experiment(_REPORTS)
            run = next(iter(client.search_runs([experiment], max_results=1)), None)
            if run is None:
                run = client.create_run(experiment, run_name="reports")
                client.set_terminated(run.info.run_id)
        client.log_text(run.info.run_id, page, file)
        return ui_address("experiments", experiment, "runs", run.info.run_id, "artifacts", file)

    def _prepare(self) -> None:
        with self.home.lock("mlflow"):
            self._experiment(EXPERIMENT)

    def _experiment(self, name: str) -> str:
        import mlflow

        found = self._ask("experiments/get-by-name", experiment_name=name).get("experiment")
        return found["experiment_id"] if found else mlflow.MlflowClient(self.uri).create_experiment(name)

    def _ask(self, route: str, **about: str) -> dict[str, dict[str, str]]:
        """Empty if MLflow has no such thing."""
        try:
            answer = requests.get(f"{self.uri}/api/2.0/mlflow/{route}", about, timeout=_SECONDS_TO_ANSWER)
            if answer.status_code in (400, 404) and "error_code" in answer.json():
                return {}
            answer.raise_for_status()
            return answer.json()
        except requests.RequestException as error:
            # The error's own text would put the address, which may hold a password, into the log.
            cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
            raise InputError(
                f"The MLflow server did not answer ({cause}). Check it, and TOOLWEAR_MLFLOW_URL."
            ) from None
