"""What Docker Compose itself makes of docker-compose.yml."""

import json
import stat

import pytest

from tests.cluster.stack import ROOT, compose_config, write_env


@pytest.fixture
def env_file(tmp_path):
    (data := tmp_path / "my $data: #1").mkdir()
    write_env(tmp_path, data).check_returncode()
    return tmp_path / ".env"


def services(env_file, *options):
    config = compose_config(env_file, *options)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


def passwords(env_file):
    return [line.partition("=")[2] for line in env_file.read_text().splitlines() if "_PASSWORD=" in line]


def test_only_the_three_uis_publish_ports_and_only_on_loopback(env_file):
    published = {
        name: [(port["host_ip"], port["published"]) for port in service["ports"]]
        for name, service in services(env_file, "--profile", "*").items()
        if "ports" in service
    }

    assert published == {
        name: [("127.0.0.1", port)] for name, port in (("webserver", "3000"), ("reports", "3001"), ("mlflow", "5000"))
    }


def test_every_service_has_a_health_check_and_writes_only_to_named_volumes(env_file):
    found = services(env_file, "--profile", "*")
    volumes = [(name, volume) for name, service in found.items() for volume in service.get("volumes", [])]

    assert all(service["healthcheck"]["test"] for service in found.values())
    assert {(name, volume["type"]) for name, volume in volumes if not volume.get("read_only")} == {
        (name, "volume") for name in ("postgres", "redis", "s3")
    }
    (data,) = [volume for name, volume in volumes if name == "worker" and volume["target"] == "/data"]
    assert data["source"].replace("$$", "$") == str(env_file.with_name("my $data: #1"))
    assert "\nUSER toolwear\n" in (ROOT / "Dockerfile").read_text()


def test_the_gpu_profile_takes_the_place_of_the_cpu_trainer(env_file):
    plain, with_gpu = services(env_file), services(env_file, "--profile", "gpu")

    assert (plain.keys() - with_gpu.keys(), with_gpu.keys() - plain.keys()) == ({"cpu-trainer"}, {"gpu-trainer"})
    assert with_gpu["gpu-trainer"]["command"] == [*plain["cpu-trainer"]["command"], "--require-gpu"]
    assert with_gpu["gpu-trainer"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


@pytest.mark.parametrize("name", ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_PASSWORD", "TOOLWEAR_DATA"])
def test_nothing_has_a_default_password(env_file, name):
    env_file.write_text("\n".join(line for line in env_file.read_text().splitlines() if not line.startswith(name)))

    refused = compose_config(env_file)

    assert refused.returncode
    assert name in refused.stderr
    assert "make env" in refused.stderr


def test_passwords_are_new_private_and_never_overwritten(env_file, tmp_path_factory):
    other, first = tmp_path_factory.mktemp("other"), passwords(env_file)
    write_env(other, other)

    assert len({*first, *passwords(other / ".env")}) == 6
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    assert "for another data folder" in write_env(env_file.parent, other).stderr
    assert write_env(env_file.parent, "").returncode == 0
    assert passwords(env_file) == first
    assert ".env" in (ROOT / ".gitignore").read_text().split()


@pytest.mark.parametrize("data", ["", "nowhere"])
def test_no_env_is_written_without_a_data_folder(tmp_path, data):
    assert "is not a folder" in write_env(tmp_path, data).stderr
    assert not (tmp_path / ".env").exists()
