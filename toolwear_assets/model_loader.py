"""The file that MLflow runs to load a registered model. It runs served_model.py on the model's own toolwear_ml.

MLflow only puts a model's code first on the path, so a process would go on using whichever toolwear_ml it imported
first. Here each loaded model imports its copy under a name of its own.
"""

import sys
import uuid
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

_LIBRARY = "toolwear_ml"
_OWN_NAME = f"{_LIBRARY}_{uuid.uuid4().hex}"
_CODE = Path(__file__).with_name("code")


class _RenamingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compile it anew each time, since cached bytecode would hold another name."""
        return compile(str(self.get_source(fullname)).replace(_LIBRARY, _OWN_NAME), self.path, "exec")


class _OwnCodeFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] != _OWN_NAME:
            return None
        found = PathFinder.find_spec(name.replace(_OWN_NAME, _LIBRARY), path or [str(_CODE)])
        return _spec(name, found.origin, _RenamingLoader) if found and found.origin else None


def _spec(name: str, file: str, loader: type[SourceFileLoader]) -> ModuleSpec:
    spec = spec_from_file_location(name, file, loader=loader(name, file))
    assert spec
    return spec


def _run(file: Path, loader: type[SourceFileLoader]) -> None:
    spec = _spec(f"{_OWN_NAME}_{file.stem}", str(file), loader)
    assert spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if _CODE.is_dir():
    # Moved last, so that the process's own `import toolwear_ml` still finds the installed one.
    sys.path.sort(key=lambda folder: Path(folder).resolve() == _CODE.resolve())
    sys.meta_path.insert(0, _OwnCodeFinder())
    _run(_CODE / "served_model.py", _RenamingLoader)
else:
    # MLflow also runs this file where it is installed, to read the signature of a model that is being registered.
    _run(Path(__file__).with_name("served_model.py"), SourceFileLoader)
