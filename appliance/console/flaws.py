"""Why a request or a stored file could not be read, in a few words that quote none of its values."""

from pydantic import ValidationError


def flaw_of(error: OSError | UnicodeError | ValidationError) -> str:
    if isinstance(error, OSError):
        return str(error.strerror)
    if isinstance(error, UnicodeError):
        return "it is not UTF-8"
    problem = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
