"""Reading and rebuilding the exception that a tool raised."""

from collections.abc import Iterator


def text_behind(error: BaseException) -> str:
    """What a traceback or an error report could show of `error` besides its message."""
    message = str(error)
    return '\n'.join(text for text in dict.fromkeys(_texts(error, set())) if text and text != message)


def _texts(error: BaseException | None, seen: set[int]) -> Iterator[str]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield str(error)
    for held in (*error.args, *vars(error).values(), *getattr(error, '__notes__', ())):
        if not (held is None or isinstance(held, int | float)):
            yield held if isinstance(held, str) else repr(held)
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for linked in (error.__cause__, error.__context__, *members):
        yield from _texts(linked, seen)


def rebuilt(error: Exception, message: str) -> Exception:
    """An unchained error that holds only `message`, of the nearest type that can be made from a message alone."""
    for kind in type(error).__mro__:
        if kind is not Exception and issubclass(kind, Exception):
            try:
                candidate = kind(message)
                if str(candidate) in (message, repr(message)):  # KeyError quotes its argument.
                    return candidate
            except Exception:
                continue
    return RuntimeError(message)
