"""As much of Dovetail as an Arrow shuffle needs, bound from its C header by cffi."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from cffi import FFI
from pyarrow.cffi import ffi as arrow_ffi

Handle = int


class DovetailError(Exception):
    """A failed call: its kind, and the map that it concerns, if any."""

    def __init__(self, message: str, kind: int, map_index: int | None) -> None:
        super().__init__(message)
        self.kind = kind
        self.map_index = map_index


class Library:
    """The header's functions and constants, as `c`, and conversions for their arguments."""

    def __init__(self, header: Path, library: Path) -> None:
        # cffi has no preprocessor: it takes declarations and numeric constants only.
        text = re.sub(r"#ifdef __cplusplus.*?#endif[^\n]*", "", header.read_text(), flags=re.DOTALL)
        ffi: Any = FFI()
        ffi.cdef(re.sub(r"^#(?!define \w+ -?\d).*", "", text, flags=re.MULTILINE))
        self.ffi, self.c = ffi, ffi.dlopen(str(library))
        if self.c.dovetail_abi_version() < self.c.DOVETAIL_ABI_VERSION:
            raise RuntimeError(f"{library} is older than {header}")

    def call(self, name: str, *arguments: object) -> int:
        """Calls `dovetail_<name>`, and raises if its status is an error."""
        status: int = getattr(self.c, f"dovetail_{name}")(*arguments)
        if status > 0:
            error = self.c.dovetail_last_error()
            message = self.ffi.string(error.message).decode()
            raise DovetailError(message, status, error.map if error.has_output else None)
        return status

    @contextmanager
    def handle(self, name: str, *arguments: object) -> Iterator[Handle]:
        """Makes a call whose last argument receives a handle, and frees that afterwards."""
        out = self.ffi.new("dovetail_handle *")
        self.call(name, *arguments, out)
        try:
            yield out[0]
        finally:
            self.call("free", out[0])

    def item(self, name: str, *arguments: object) -> bytes:
        """Makes a call whose last argument receives a result, and copies its first item."""
        result = self.ffi.new("dovetail_result *", {"size": self.ffi.sizeof("dovetail_result")})
        self.call(name, *arguments, result)
        item = bytes(self.ffi.buffer(result.items[0].data, result.items[0].length))
        self.call("free", result.owner)
        return item

    def lend(self, data: bytes) -> list[object]:
        """A `dovetail_bytes`, valid as long as the list is."""
        return [self.ffi.from_buffer("uint8_t[]", data), len(data)]

    @contextmanager
    def client(self, settings: Mapping[str, str]) -> Iterator[Handle]:
        pairs = [[self.ffi.new("char[]", s.encode()) for s in pair] for pair in settings.items()]
        with self.handle("client_new", pairs, len(pairs)) as client:
            yield client

    @contextmanager
    def exported(self, value: pa.Schema | pa.RecordBatch) -> Iterator[Any]:
        """An `ArrowSchema *` or `ArrowArray *`, released afterwards unless it was moved."""
        kind = "ArrowSchema" if isinstance(value, pa.Schema) else "ArrowArray"
        struct = arrow_ffi.new(f"struct {kind} *")
        value._export_to_c(_address(struct))
        try:
            yield self.ffi.cast(f"{kind} *", _address(struct))
        finally:
            if struct.release:
                struct.release(struct)

    @contextmanager
    def writer(
        self, client: Handle, shuffle: bytes, map_index: int, schema: pa.Schema
    ) -> Iterator[Handle]:
        with self.exported(schema) as c_schema:
            arguments = (client, self.lend(shuffle), map_index, 0, self.ffi.NULL, c_schema)
            with self.handle("arrow_writer_new", *arguments) as writer:
                yield writer

    def write(self, writer: Handle, batch: pa.RecordBatch, partitions: int | list[int]) -> None:
        """Writes a batch to one partition, or each row to its own."""
        with self.exported(batch.schema) as schema, self.exported(batch) as array:
            forever = self.c.DOVETAIL_FOREVER
            if isinstance(partitions, int):
                self.call("arrow_writer_write", writer, schema, array, partitions, forever)
            else:
                rows = (partitions, len(partitions))
                self.call("arrow_writer_write_rows", writer, schema, array, *rows, forever)

    @contextmanager
    def reader(self, client: Handle, plan: bytes) -> Iterator[tuple[Handle, pa.RecordBatchReader]]:
        reader = self.ffi.new("dovetail_handle *")
        stream = arrow_ffi.new("struct ArrowArrayStream *")
        c_stream = self.ffi.cast("ArrowArrayStream *", _address(stream))
        self.call("arrow_reader_new", client, [self.lend(plan)], 1, reader, c_stream)
        try:
            with pa.RecordBatchReader._import_from_c(_address(stream)) as batches:
                yield reader[0], batches
        except (OSError, pa.ArrowException):
            # The stream gives only an errno and a message. This raises with the kind and map.
            self.call("arrow_reader_peek", reader[0], 0, self.ffi.new("uint32_t *"))
            raise
        finally:
            self.call("free", reader[0])


def _address(pointer: Any) -> int:
    return int(arrow_ffi.cast("uintptr_t", pointer))
