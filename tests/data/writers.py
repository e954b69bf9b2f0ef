"""Saves named channels in each binary format, as its usual writer lays them out."""

import struct

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from nptdms import ChannelObject, TdmsWriter
from openpyxl import Workbook
from scipy.io import savemat


def parquet(path, channels, rate=None):
    pq.write_table(pa.table(channels, metadata={"sample_rate_hz": str(rate)} if rate else None), path)


def tdms(path, channels, rate=None):
    stated = {"wf_increment": 1 / rate if rate else 1.0}
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("Run", name, values, stated) for name, values in channels.items()])


def hdf5(path, channels, rate=None):
    with h5py.File(path, "w") as file:
        for name, values in channels.items():
            file.create_dataset(f"run/{name}", data=values, compression="gzip")
        file["run"].attrs.update({"sampling_rate": rate} if rate else {})


def matlab(path, channels, rate=None):
    savemat(path, channels | ({"Fs": rate} if rate else {}), do_compression=True)


def matlab_struct(path, channels, rate=None):
    savemat(path, {"run": channels | ({"dt": 1 / rate} if rate else {})}, oned_as="column")


def matlab_73(path, channels, rate=None):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in (channels | ({"fs": rate} if rate else {})).items():
            file[name] = np.atleast_2d(values)
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
        file["operator"] = np.array([[ord(letter)] for letter in "Ada Lovelace"], np.uint16)
        file["operator"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def npz(path, channels, rate=None):
    np.savez_compressed(path, **channels, **({"fs": rate} if rate else {}))


def append_matlab_object(path, name, kind):
    """MATLAB saves a `datetime` or a `string` as an opaque array, which SciPy cannot write."""

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(array_class):
        return element(6, struct.pack("<II", array_class, 0))

    handle = element(14, flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + element(6, bytes(24)))
    words = b"".join(element(1, word.encode()) for word in (name, "MCOS", kind))
    with path.open("ab") as file:
        file.write(element(14, flags(17) + words + handle))


def workbook(path, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


CUT_WRITERS = {
    "parquet.parquet": parquet,
    "tdms.tdms": tdms,
    "hdf5.h5": hdf5,
    "matlab.mat": matlab,
    "struct.mat": matlab_struct,
    "hdf5.mat": matlab_73,
    "numpy.npz": npz,
}
