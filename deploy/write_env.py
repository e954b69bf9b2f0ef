"""Writes the .env that docker-compose.yml reads, with new passwords: `python3 deploy/write_env.py DATA`."""

import os
import secrets
import sys
from pathlib import Path


def write_env(data: str, file: Path) -> None:
    folder = Path(data).expanduser().resolve()
    data_line = f"TOOLWEAR_DATA='{folder}'"
    if file.exists():
        if data and data_line not in file.read_text(encoding="utf-8").splitlines():
            sys.exit(f"{file} exists, for another data folder. Edit its TOOLWEAR_DATA, and keep its passwords.")
        return
    if not data or not folder.is_dir():
        sys.exit(f"`{data}` is not a folder. Give your data folder: make env DATA=folder")
    if set(str(folder)) & set("'\n"):
        sys.exit(f"{folder} has a quote or a line break in its name, which .env cannot hold. Rename it.")
    lines = [data_line, "COMPOSE_PROFILES=cpu", "WORKERS=2"]
    lines += [f"{service}_PASSWORD={secrets.token_hex(24)}" for service in ("POSTGRES", "REDIS", "S3")]
    with open(file, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as env:
        print(*lines, sep="\n", file=env)


if __name__ == "__main__":
    write_env("".join(sys.argv[1:2]), Path(".env"))
