"""Turn what a benchmark returns into plain data that another environment's can be compared with.

The result holds None, booleans, numbers, strings and lists as they are, and otherwise one of
`{"fields": {...}}`, `{"repr": text}`, `{"array": path of a .npy file, "dtype": name}` and `{"opaque": why}`.
An object that is read by its attributes or its repr also has `"type": name`.
"""

from __future__ import annotations

import dataclasses
import enum
import sys
from collections import deque
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

MOST_VALUES = 500_000  # outside arrays
MOST_ARRAYS = 5_000
MOST_DEPTH = 50
MOST_ARRAY_BYTES = 1 << 30


def capture(output: object, folder: str) -> Any:
    return _Capture(Path(folder)).plain(output, 0)


class _Capture:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._values = 0
        self._arrays = 0
        self._array_bytes = 0
        self._enclosing: set[int] = set()

    def plain(self, value: Any, depth: int) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > MOST_DEPTH:
            return {"opaque": "too much data"}
        if id(value) in self._enclosing:
            return _opaque(value, ", which contains itself")
        self._enclosing.add(id(value))
        try:
            return self._convert(value, depth + 1)
        except Exception as error:  # any method of the user's object can fail, which mustn't cost the profile
            return _opaque(value, f", which raised {type(error).__name__}")
        finally:
            self._enclosing.remove(id(value))

    def _convert(self, value: Any, depth: int) -> Any:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        if isinstance(value, int) and value.bit_length() > 1024:
            return hex(value)  # Python refuses to write very long integers in decimal
        if value is None or isinstance(value, (int, float, str)):
            return value
        if isinstance(value, complex):
            return [value.real, value.imag]
        if isinstance(value, Mapping):
            return self._fields(value, depth)
        if isinstance(value, Set):
            return self._items(sorted(value, key=repr), depth)
        if isinstance(value, (list, tuple, deque)):
            return self._items(value, depth)
        if _is_instance(value, "torch", "Tensor"):
            return self._tensor(value, depth)
        if _is_instance(value, "pandas", "DataFrame") or _is_instance(value, "pandas", "Series"):
            return self._frame(value, depth)
        if _is_instance(value, "xarray", "DataArray") or _is_instance(value, "xarray", "Dataset"):
            return self.plain(value.to_dict(data="array"), depth)
        if hasattr(value, "to_dict"):  # its labels, which an array would lose
            return self.plain(value.to_dict(), depth)
        if hasattr(value, "__array__") and "numpy" in sys.modules:
            return self._array(sys.modules["numpy"].asarray(value), depth)
        if hasattr(value, "tolist"):
            return self.plain(value.tolist(), depth)
        return {**self._object(value, depth), "type": type(value).__name__}

    def _items(self, values: Any, depth: int) -> Any:
        if self._values + len(values) > MOST_VALUES:
            return {"opaque": "too much data"}
        return [self.plain(value, depth) for value in values]

    def _fields(self, values: Mapping[Any, Any], depth: int) -> Any:
        if self._values + len(values) > MOST_VALUES:
            return {"opaque": "too much data"}
        return {"fields": {repr(key): self.plain(value, depth) for key, value in values.items()}}

    def _frame(self, frame: Any, depth: int) -> Any:
        """As arrays, which hold far more values than a dict of dicts may."""
        levels = [frame.index.get_level_values(level).to_numpy() for level in range(frame.index.nlevels)]
        if frame.ndim == 1:
            return self._fields({"index": levels, "values": frame.to_numpy()}, depth)
        columns = [frame.iloc[:, position].to_numpy() for position in range(frame.shape[1])]
        return self._fields({"index": levels, "columns": frame.columns.to_numpy(), "values": columns}, depth)

    def _tensor(self, tensor: Any, depth: int) -> Any:
        tensor = tensor.detach().cpu()
        if "numpy" not in sys.modules:
            return self.plain(tensor.tolist(), depth)
        dtype = str(tensor.dtype).rpartition(".")[2]
        narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
        return self._array((tensor.float() if narrow else tensor).numpy(), depth, dtype)

    def _array(self, array: Any, depth: int, dtype: str = "") -> Any:
        dtype = dtype or array.dtype.name
        if "float" in dtype and array.dtype.kind == "V":  # TensorFlow's bfloat16
            array = array.astype("float32")
        if array.dtype.kind not in "biufc":
            return self.plain(array.tolist(), depth)
        self._arrays += 1
        self._array_bytes += array.nbytes
        if self._arrays > MOST_ARRAYS or self._array_bytes > MOST_ARRAY_BYTES:
            return {"opaque": "too much data"}
        path = self._folder / f"{self._arrays}.npy"
        sys.modules["numpy"].save(str(path), array)
        return {"array": str(path), "dtype": dtype}

    def _object(self, value: Any, depth: int) -> Any:
        if dataclasses.is_dataclass(value):
            return self._fields({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, depth)
        if callable(value):
            return _opaque(value)
        attributes = getattr(value, "__dict__", None)
        if not attributes:
            text = repr(value)
            return _opaque(value) if " at 0x" in text else {"repr": text}
        # A refactoring can change private state and keep the answer, so that is never called a difference.
        public = self._fields({name: each for name, each in attributes.items() if name[:1] != "_"}, depth)
        if any(name[:1] == "_" for name in attributes) and "fields" in public:
            public["fields"][""] = _opaque(value, " with private state")
        return public


def _opaque(value: object, detail: str = "") -> dict[str, str]:
    return {"opaque": f"an object of type {type(value).__name__}{detail}"}


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing anything: a module that the case hasn't imported made none of its values."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
