import gzip
import json
import struct
import subprocess
import sys
import zlib
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import wavfile

from tests.data import writers
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.formats import limits
from toolwear_ml.errors import InputError

READ_UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.tables.wear_sheets import read_wear
from toolwear_ml.errors import InputError
for path in map(Path, sys.argv[1:]):
    try:
        read_wear(path, "mm", 300) if path.suffix == ".xlsx" else read_cut(path)
    except InputError as error:
        print(json.dumps([path.name, str(error)]))
"""


def write_oversized(folder):
    with (folder / "long.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    # The size that a gzip file states is that of its last member.
    (folder / "packed.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 129 + gzip.compress(b"")[:-1] + b"\xff")
    pq.write_table(pa.table({"Fx": pa.nulls(limits.MAX_ROWS + 1, pa.int8())}), folder / "long.parquet")
    writers.tdms(folder / "wide.tdms", {f"F{number}": np.zeros(2) for number in range(limits.MAX_COLUMNS + 1)})
    with h5py.File(folder / "sparse.h5", "w") as file:
        file.create_dataset("forces", (10**7, 1000), "f8", compression="gzip")
    packed = zlib.compress(struct.pack("<II", 14, 2**31) + bytes(999))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
    (folder / "packed.mat").write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)
    with (folder / "claims.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with ZipFile(folder / "claims.npz", "w") as archive:
        archive.write(folder / "claims.npy", "Fx.npy")
    with ZipFile(folder / "packed.npz", "w", ZIP_DEFLATED, compresslevel=1) as bomb, bomb.open("Fx.npy", "w") as part:
        part.writelines([bytes(2**20)] * 513)
    wavfile.write(folder / "long.wav", 8000, np.zeros(limits.MAX_ROWS + 1, np.uint8))
    (folder / "long.lvm").write_bytes(b"LabVIEW Measurement\n" + b"1\n" * limits.MAX_ROWS)
    with ZipFile(folder / "wear.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(limits.MAX_WORKBOOK_BYTES + 1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on data")
def test_oversized_files_are_refused_within_512_mb(tmp_path):
    write_oversized(tmp_path)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *tmp_path.iterdir()]
    threads = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    printed = subprocess.run(command, capture_output=True, check=True, timeout=60, env=threads).stdout
    refusals = dict(map(json.loads, printed.splitlines()))
    assert {name: message.partition("more than ")[2].split(".")[0] for name, message in refusals.items()} == {
        "long.csv": "512 MB",
        "packed.csv.gz": "512 MB",
        "long.parquet": "25,000,000 rows",
        "wide.tdms": "4,096 columns",
        "sparse.h5": "512 MB",
        "packed.mat": "512 MB",
        **dict.fromkeys(("claims.npy", "claims.npz", "long.wav", "long.lvm"), "25,000,000 rows"),
        "packed.npz": "512 MB",
        "wear.xlsx": "32 MB",
    }


def test_a_matrix_with_too_many_channels(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 2)
    writers.hdf5(path := tmp_path / "cut_1.h5", {"forces": np.ones((9, 3))})
    with pytest.raises(InputError, match="more than 2 columns"):
        read_cut(path)


def test_a_cut_of_ten_times_phm_2010s_longest_passes(tmp_path):
    rows = 2_549_440
    (tmp_path / "cut_1.csv").write_bytes(b"1,2,3,4,5,6,7\n" * rows)
    writers.parquet(tmp_path / "cut_1.parquet", dict.fromkeys("abcdefg", np.ones(rows, np.float32)))
    assert [read_cut(path).values.shape for path in tmp_path.iterdir()] == [(7, rows)] * 2
