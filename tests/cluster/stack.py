"""docker-compose.yml without a container engine: its commands, environments, mounts and health checks, as processes.

Each runs under bubblewrap as a user without privileges, on a loopback address of its own, and can write only to its
own folders. Each has its own copy of the data folder too, so no two share any folder.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.assets.servers import wait_for

ROOT = Path(__file__).parents[2]
PROGRAMS = ("docker-compose", "bwrap", "postgres", "initdb", "pg_isready", "redis-server", "redis-cli", "weed", "wget")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys")
# What the images' entry points do.
_ENTRY_POINTS = {
    "s3": 'exec weed "$@"',
    "postgres": """
        export PGDATA=/var/lib/postgresql/data
        if [ ! -d $PGDATA ]; then
            echo "$POSTGRES_PASSWORD" > /tmp/password
            initdb --username "$POSTGRES_USER" --pwfile /tmp/password --auth scram-sha-256 --encoding UTF8
            cat /docker-entrypoint-initdb.d/*.sql | postgres --single postgres
        fi
        exec "$@" -c unix_socket_directories=/tmp
    """,
}


def write_env(folder, data):
    command = [sys.executable, ROOT / "deploy" / "write_env.py", data]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def compose_config(env_file, *options):
    command = ["docker-compose", "--env-file", env_file, *options, "config", "--format", "json"]
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def page_of(home, name):
    """In one request, as a worker may be rewriting it."""
    return home.report(name).fs.cat_file(home.report(name).path).decode()


@dataclass
class Container:
    name: str
    service: dict
    folder: Path
    address: str
    hosts: Path
    data: Path
    process: subprocess.Popen | None = None

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        entry_point = ["sh", "-ec", _ENTRY_POINTS.get(self.name, 'exec "$@"'), "sh"]
        with (self.folder / "log").open("ab") as log:
            command = self.command(*entry_point, *map(self._on_loopback, self.service["command"]))
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment())

    def kill(self):
        """With all its processes, and no chance to tidy up."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def execute(self, *command):
        return subprocess.run(self.command(*command), env=self._environment(), capture_output=True, text=True)

    def is_healthy(self):
        kind, *test = self.service["healthcheck"]["test"]
        return self.execute(*(["sh", "-c"] if kind == "CMD-SHELL" else []), *test).returncode == 0

    def wait_until_healthy(self):
        wait_for(lambda: self.process.poll() is not None or self.is_healthy(), seconds=300, every=1)
        assert self.process.poll() is None, self.log

    def command(self, *command):
        programs = {Path(shutil.which(name)).resolve().parents[1] for name in PROGRAMS}
        visible = [*_SYSTEM, *programs, sys.prefix, sys.base_prefix, ROOT]
        mounts = [("--bind", self._own(name), f"/{name}") for name in ("tmp", "state")]
        mounts += [("--ro-bind-try", path, path) for path in visible]
        mounts += [
            ("--ro-bind", self.hosts, "/etc/hosts"),
            ("--ro-bind", self.hosts.with_name("passwd"), "/etc/passwd"),
        ]
        for volume in self.service.get("volumes", []):
            source = self._own(volume["source"]) if volume["type"] == "volume" else volume["source"]
            source = self.data if volume["type"] == "bind" and volume["target"] == "/data" else source
            mounts.append(("--ro-bind" if volume.get("read_only") else "--bind", source, volume["target"]))
        isolation = ["--unshare-user", "--uid", 1000, "--gid", 1000, "--unshare-pid", "--unshare-ipc"]
        isolation += ["--unshare-uts", "--hostname", self.name, "--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
        place = ["--remount-ro", "/", "--chdir", self.service.get("working_dir", "/state")]
        mounting = [part for mount in mounts for part in mount]
        return list(map(str, [shutil.which("bwrap"), *isolation, *mounting, *place, *command]))

    def _own(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def _environment(self):
        image = (ROOT / "Dockerfile").read_text().partition("\nENV ")[2].splitlines()[0]
        return {
            **dict(pair.split("=") for pair in image.split()),
            **self.service["environment"],
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT),
            "OMP_NUM_THREADS": "1",
            "LANG": "C.UTF-8",
        }

    def _on_loopback(self, argument):
        return argument.replace("127.0.0.1", self.address).replace("0.0.0.0", self.address)


class Stack(ExitStack):
    """A service with replicas is named `worker-1`, `worker-2` and so on."""

    def __init__(self, folder, data, copy_data=True):
        super().__init__()
        write_env(folder, data).check_returncode()
        services = {}
        for name, service in json.loads(compose_config(folder / ".env").stdout)["services"].items():
            replicas = service.get("deploy", {}).get("replicas")
            services |= {f"{name}-{n + 1}": service for n in range(replicas)} if replicas else {name: service}
        network, hosts = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}", folder / "hosts"
        self.containers = {}
        for number, (name, service) in enumerate(services.items(), 1):
            own_data = folder / name / "cutters" if copy_data else data
            self.containers[name] = Container(name, service, folder / name, f"{network}.{number}", hosts, own_data)
        hosts.write_text("127.0.0.1 localhost\n" + "".join(f"{each.address} {each.name}\n" for each in self))
        hosts.with_name("passwd").write_text("toolwear:x:1000:1000::/state:/bin/sh\n")
        for each in self:
            each.folder.mkdir()
            self.callback(each.kill)
        for each in self.nodes if copy_data else ():
            shutil.copytree(data, each.data)

    def __getitem__(self, name):
        return self.containers[name]

    def __iter__(self):
        return iter(self.containers.values())

    @property
    def nodes(self):
        """Those that read the data folder; the code server last, which must find no file before the workers do."""
        nodes = [each for each in self if "TOOLWEAR_BROKER_URL" in each.service["environment"]]
        return sorted(nodes, key=lambda each: each.name == "code")

    def up(self, without=()):
        waiting, healthy = [each for each in self if each.name not in without], set()
        while ready := [each for each in waiting if healthy >= each.service.get("depends_on", {}).keys()]:
            for each in ready:
                each.start()
                waiting.remove(each)
            for each in ready:
                each.wait_until_healthy()
                healthy.add(each.name)

    def environment(self):
        """Makes this process one more machine of the cluster."""
        variables = dict(self["code"].service["environment"])
        del variables["DAGSTER_HOME"]
        for name in ("postgres", "redis", "s3", "mlflow"):
            for before in (f"@{name}/", f"//{name}:"):
                after = before.replace(name, self[name].address)
                variables = {key: value.replace(before, after) for key, value in variables.items()}
        return variables
