"""Reading the benchmarks' JSON, plain or gzipped, with errors that say where the fault lies."""

import gzip
import json
import reprlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from appliance.errors import InputError
from appliance.storage import write_atomically

MAX_BYTES = 1 << 30
MOST_STEPS = 20_000  # Of a path. Time warping takes the product of two lengths; the benchmarks allow 500 steps.

T = TypeVar("T")
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e9, le=1e9)]
Position = tuple[Number, Number, Number]


def _as_text(given: object) -> object:
    """Ids are text in some files and numbers in others, which a table's export may write as 7.0."""
    return str(int(given)) if type(given) is int or (isinstance(given, float) and given.is_integer()) else given


Id = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


def read_text(file: Path) -> str:
    too_large = InputError(f"{file} holds over {MAX_BYTES >> 30} GiB.", remedy="Split it.")
    try:
        if file.stat().st_size > MAX_BYTES:
            raise too_large
        with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as stream:
            content: bytes = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise too_large
        return content.decode(json.detect_encoding(content))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeDecodeError:
        remedy = "Save it as UTF-8 or, if it is gzipped, end its name in .gz."
        raise InputError(f"{file} is not UTF-8 text.", remedy=remedy) from None


def parse_json(text: str, where: object) -> Any:
    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return by_id(pairs, where, "the key") if len(found := dict(pairs)) < len(pairs) else found

    try:
        return json.loads(text, object_pairs_hook=unambiguous)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from None


def read_json(file: Path) -> Any:
    return parse_json(read_text(file), file)


def write_text(file: Path, text: str) -> None:
    content = text.encode()
    try:
        write_atomically(file, gzip.compress(content, mtime=0) if file.suffix.lower() == ".gz" else content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None


def checked(shape: TypeAdapter[T], value: object, where: str) -> T:
    try:
        return shape.validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise InputError(f"{where}: `{key}` is missing.") from None
        cause = problem["msg"].removeprefix("Value error, ").partition(" or instance of ")[0]
        raise InputError(
            f"{where}: {f'`{key}`: ' if key else ''}{cause}, not {reprlib.repr(problem['input']):.60}."
        ) from None


def entries(shape: TypeAdapter[T], listed: object, file: Path, *, noun: str, id_key: str) -> list[T]:
    """A list of records. A bad one is named by its id or, having none, by its place."""
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{file} holds no list of {noun}s.")

    def name(number: int, entry: object) -> str:
        return f"{noun} {entry[id_key]!s:.60}" if isinstance(entry, dict) and id_key in entry else f"entry {number}"

    return [checked(shape, entry, f"{file}, {name(number, entry)}") for number, entry in enumerate(listed, 1)]


def by_id(pairs: Iterable[tuple[str, T]], where: object, noun: str = "episode") -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if name in found:
            raise InputError(f"{where} has {noun} {name} twice.", remedy="Keep one.")
        found[name] = value
    return found
