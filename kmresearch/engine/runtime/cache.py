"""The on-disk cache of compiled kernels.

Numba's own cache checks only the file that defines a kernel, and keeps an index that can point to
stale code after a failed or concurrent write. Here each signature has one file, written atomically.
Its checksum covers the payload and all source that the kernel can call, so a stale, truncated or
corrupt file is a cache miss.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from kmresearch.engine.runtime.progress import report_compilation

NUMBA_CONFIG: Any = numba.config
CHECKSUM_SIZE = hashlib.sha256().digest_size


@functools.cache
def _hash_sources(directory: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(directory.rglob("[!.]*.py")))
    return hashlib.sha256(sources).hexdigest()


class _CacheFiles:
    """Replaces Numba's `IndexDataCacheFile`, whose method names it keeps."""

    def __init__(self, prefix: Path, stamp: bytes) -> None:
        self.prefix, self.stamp = prefix, stamp

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.stamp + payload).digest()

    def load(self, key: str) -> Any:
        with contextlib.suppress(OSError):
            content = Path(f"{self.prefix}.{key}.nbc").read_bytes()
            if content[:CHECKSUM_SIZE] == self._compute_checksum(content[CHECKSUM_SIZE:]):
                return pickle.loads(content[CHECKSUM_SIZE:])
        report_compilation()

    def save(self, key: str, data: Any) -> None:
        payload, temporary_path = dumps(data), Path(f"{self.prefix}.{uuid.uuid4().hex}.tmp")
        try:
            temporary_path.write_bytes(self._compute_checksum(payload) + payload)
            temporary_path.replace(f"{self.prefix}.{key}.nbc")
        finally:
            temporary_path.unlink(missing_ok=True)


class KernelCache(FunctionCache):
    """Invalidated by any edit to the engine or to the kernel's own package directory."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        directories = Path(__file__).parents[1], Path(inspect.getfile(function)).parent
        stamp = repr([*map(_hash_sources, directories), numba.__version__, llvmlite.__version__])
        prefix = Path(self._cache_path, self._impl.filename_base)
        self._cache_file: Any = _CacheFiles(prefix, stamp.encode())

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        key = sig, codegen.magic_tuple(), NUMBA_CONFIG.BOUNDSCHECK
        return hashlib.sha256(repr(key).encode()).hexdigest()[:20]

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A failed write must not fail the fit.
            super().save_overload(sig, data)
