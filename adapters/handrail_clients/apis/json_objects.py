"""JSON data that reads like the `openai` client's objects, so that one Responses codec serves both."""

from typing import Any, Self


class Record(dict[str, Any]):
    """A JSON object whose keys are attributes too. The client's own classes take far longer to build."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith('_'):
            raise AttributeError(name)
        value = self.get(name)
        return list(map(_as_record, value)) if isinstance(value, list) else _as_record(value)

    @classmethod
    def construct(cls, **fields: Any) -> Self:
        return cls(fields)

    def model_copy(self, *, update: dict[str, Any]) -> 'Record':
        return Record(self, **update)


def _as_record(value: Any) -> Any:
    return Record(value) if type(value) is dict else value
