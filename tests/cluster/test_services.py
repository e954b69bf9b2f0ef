"""Services as teams run their own: Redis over TLS, Postgres behind PgBouncer, and MLflow's database of last year."""

import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import dagster as dg
import pytest
import redis
import sqlalchemy
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from kombu.exceptions import OperationalError

from tests.assets.servers import free_ports, wait_for
from tests.assets.test_mlflow_upkeep import downgrade
from tests.cluster.stack import Stack
from toolwear_assets.automation.jobs import executor
from toolwear_assets.cluster.database import engine_for
from toolwear_assets.cluster.worker import clients_of
from toolwear_assets.deployment import BROKER_VARIABLE, open_home
from toolwear_assets.home import BusyError
from toolwear_assets.mlflow_schema import outdated_revision


@contextmanager
def running(command, port):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None
            yield
        finally:
            process.kill()


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    with Stack(folder, folder, copy_data=False) as stack:
        stack.up(without=[each.name for each in stack if each.name != "postgres"])
        yield stack


@pytest.fixture
def addresses(stack, monkeypatch):
    for name, value in stack.environment().items():
        monkeypatch.setenv(name, value)
    return stack.environment()


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Its address, and the certificate that it has signed itself."""
    folder, (port,) = tmp_path_factory.mktemp("tls"), free_ports(1)
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    sign = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*sign.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--tls-port", port, "--tls-auth-clients", "no"]
    command += ["--tls-key-file", key, "--tls-cert-file", certificate, "--requirepass", "s3cret", "--dir", folder]
    with running(command, port):
        yield f"rediss://:s3cret@127.0.0.1:{port}/0", certificate


def app_of_a_run():
    """The Celery app through which a run hands out its steps."""
    config = executor().config_schema.resolve_config({}).value["config"]
    assert "s3cret" not in str(config["config_source"])
    return make_app(CeleryExecutor.for_cli(**{n: config[n] for n in ("broker", "backend", "config_source")}).app_args())


@pytest.mark.parametrize(
    "query",
    [
        "",
        "?ssl_ca_certs={}",
        "?ssl_cert_reqs=required&ssl_ca_certs={}",
        "?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={}",
        "?ssl_cert_reqs=CERT_NONE",
    ],
)
def test_every_form_of_a_tls_address_serves_the_queue_the_results_and_the_leases(
    addresses, tls_redis, monkeypatch, query
):
    url, certificate = tls_redis
    monkeypatch.setenv(BROKER_VARIABLE, address := url + query.format(certificate))
    if not query:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    run, (worker, leases) = app_of_a_run(), clients_of(address)

    with run.connection_for_write() as connection:
        connection.SimpleQueue("cpu").put({"step": query})
    with worker.connection_for_read() as connection:
        assert connection.SimpleQueue("cpu", no_ack=True).get(timeout=30).payload == {"step": query}
    worker.backend.store_result(f"step{query}", "done", "SUCCESS")

    assert run.backend.get_result(f"step{query}") == "done"
    assert leases.ping()


def test_an_unknown_certificate_is_refused_unless_the_address_says_otherwise(addresses, tls_redis, monkeypatch):
    monkeypatch.setenv(BROKER_VARIABLE, tls_redis[0])
    worker, leases = clients_of(tls_redis[0])

    for app in (app_of_a_run(), worker):
        with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            app.connection_for_write().ensure_connection(max_retries=0)
    with pytest.raises(redis.ConnectionError, match="CERTIFICATE_VERIFY_FAILED"):
        leases.ping()


def test_behind_pgbouncer_the_notes_the_locks_and_dagster_work(stack, addresses, monkeypatch, tmp_path):
    postgres, (port,) = stack["postgres"], free_ports(1)
    url = sqlalchemy.make_url(addresses["TOOLWEAR_DATABASE_URL"])
    (postgres.folder / "tmp" / "users.txt").write_text(f'"{url.username}" "{url.password}"\n')
    (postgres.folder / "tmp" / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={url.host}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        "pool_mode = session\nauth_type = scram-sha-256\nauth_file = /tmp/users.txt\n"
    )
    monkeypatch.setenv("TOOLWEAR_DATABASE_URL", url.set(host="127.0.0.1", port=port).render_as_string(False))
    home = open_home(tmp_path)
    assert shutil.which("pgbouncer"), "needs `pgbouncer` on the PATH"

    with running(postgres.command(shutil.which("pgbouncer"), "/tmp/pgbouncer.ini"), port):
        home.notes.write("note", "kept")
        for _ in range(20):
            with home.lock("refresh", wait=False), pytest.raises(BusyError), home.lock("refresh", wait=False):
                pass
        with home.instance() as instance:
            dg.materialize([dg.asset(name="pooled")(lambda: None)], instance=instance)
            assert instance.get_latest_materialization_event(dg.AssetKey("pooled"))

        assert home.notes.read("note") == "kept"
        with engine_for(home.database_url).connect() as connection:
            assert connection.exec_driver_sql("SHOW tcp_keepalives_idle").scalar() == "30"


def test_the_mlflow_service_backs_up_and_migrates_an_older_database(stack):
    service = stack["mlflow"]
    uri = service.service["environment"]["MLFLOW_BACKEND_STORE_URI"].replace(
        "@postgres/", f"@{stack['postgres'].address}/"
    )
    create = "import sys, mlflow; mlflow.MlflowClient(sys.argv[1]).create_experiment('kept')"
    subprocess.run([sys.executable, "-c", create, uri], check=True)
    downgrade(uri)
    older = outdated_revision(uri, "")

    service.start()
    service.wait_until_healthy()

    (backup,) = re.findall(r"Its backup is the database `(\w+)`", service.log)
    assert older and outdated_revision(uri.removesuffix("mlflow") + backup, "") == older
    answer = service.execute(
        "wget", "-qO-", "http://mlflow:5000/api/2.0/mlflow/experiments/get-by-name?experiment_name=kept"
    )
    assert '"kept"' in answer.stdout
