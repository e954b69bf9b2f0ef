"""Reads HDF5, and MATLAB's v7.3 files which are HDF5, through h5py."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from toolwear_ml.data.formats.limits import MAX_COLUMNS, require_within_limits
from toolwear_ml.data.formats.variable import Place, Variable, attributes_of, variable_of
from toolwear_ml.errors import InputError

_MATLAB_OWN = ("#refs#", "#subsystem#")
_NO_PLAIN_ARRAY = frozenset({"MATLAB_object_decode", "MATLAB_empty", "MATLAB_sparse"})


def read(path: Path) -> Iterator[Variable]:
    with h5py.File(path, "r", locking=False) as file:
        # Links are looked at before anything is opened, as opening one would follow it.
        outside = file.visititems_links(lambda name, link: name if isinstance(link, h5py.ExternalLink) else None)
        items: dict[str, h5py.HLObject] = {}
        if not outside:
            file.visititems(items.__setitem__)
        datasets = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        if outside := outside or next((name for name, d in datasets.items() if d.external or d.is_virtual), None):
            raise InputError(f"{path}: {outside} is stored in another file, which is never opened. Copy it in.")
        _require_limits(path, [dataset for dataset in datasets.values() if dataset.size])
        yield from attributes_of((), file.attrs)
        for name, item in items.items():
            if (place := tuple(name.split("/")))[0] not in _MATLAB_OWN:
                yield from attributes_of(place, item.attrs)
                yield from _variables(place, item) if name in datasets else ()


def _require_limits(path: Path, datasets: list[h5py.Dataset]) -> None:
    require_within_limits(path, columns=len(datasets))
    require_within_limits(
        path,
        size=sum(dataset.nbytes for dataset in datasets),
        rows=max((length for dataset in datasets for length in dataset.shape), default=0),
        cells=sum(dataset.size * len(dataset.dtype.names or "1") for dataset in datasets),
    )


def _variables(place: Place, dataset: h5py.Dataset) -> Iterator[Variable]:
    kind = dataset.attrs.get("MATLAB_class")
    if not dataset.size or _NO_PLAIN_ARRAY & {*dataset.attrs, *dataset.parent.attrs}:
        yield Variable(place, None)
    elif kind == b"char":
        yield variable_of(place, _matlab_words(dataset))
    elif kind == b"cell" and dataset.size <= MAX_COLUMNS:
        cells = [dataset.file[reference] for reference in dataset[()].flat]
        all_text = all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells)
        yield variable_of(place, [_matlab_words(cell)[0] for cell in cells] if all_text else None)
    elif dataset.dtype.names and not kind:
        records = dataset[()]
        yield from (variable_of((*place, name), records[name]) for name in dataset.dtype.names)
    else:
        yield variable_of(place, dataset[()].T if kind else dataset[()])


def _matlab_words(dataset: h5py.Dataset) -> list[str]:
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in np.atleast_2d(dataset[()].T)]
