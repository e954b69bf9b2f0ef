import numpy as np
import pytest

SETTINGS = 'sample_rate_hz = 1000\nwear_unit = "mm"\nstage_limits = [0.1, 0.22]\nwear_limit = 0.3\n'


def signal_text(header="Fx,Fy", columns=2, rows=100):
    values = np.random.default_rng(0).normal(5, 1, (rows, columns))
    lines = [",".join(f"{value:.3f}" for value in row) for row in values]
    return "\n".join([header, *lines] if header else lines) + "\n"


@pytest.fixture
def signal():
    return signal_text


@pytest.fixture
def write(tmp_path):
    """Writes files, given by relative path, under one folder and returns it."""

    def write_files(files):
        root = tmp_path / "data"
        root.mkdir(exist_ok=True)
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write_files


@pytest.fixture
def shop(write):
    """A folder of two cutters with three cuts each, which `files` add to or replace."""

    def write_shop(files=()):
        cuts = {f"{cutter}/cut_{cut}.csv": signal_text() for cutter in ("A", "B") for cut in (1, 2, 10)}
        wear = "cut,flute_1,flute_2\n1,0.05,0.04\n2,0.1,0.22\n10,0.3,0.25\n"
        return write({"toolwear.toml": SETTINGS, "A/wear.csv": wear, **cuts, **dict(files)})

    return write_shop
