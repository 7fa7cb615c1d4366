"""Finds a model's files, in a folder or on the Hugging Face hub."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Final

import huggingface_hub
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils.tqdm import tqdm

from handrail.errors import PolicyError

# 8-bit weights first, as they are several times as fast. Despite its name, the second runs on any CPU.
_GRAPHS: Final = tuple(
    folder + name
    for name in ('model_quantized.onnx', 'model_quint8_avx2.onnx', 'model.onnx')
    for folder in ('onnx/', '')
)
_SETTINGS: Final = ('config.json', 'modules.json', 'sentence_bert_config.json', 'tokenizer_config.json')
_TOKENIZER: Final = 'tokenizer.json'


@dataclass(frozen=True, slots=True)
class ModelFiles:
    """A model on this machine's disk."""

    folder: Path
    graph: Path
    tokenizer: Path

    def settings(self, name: str) -> Any:
        """The content of a JSON file beside the graph, or else in the model's folder. Empty if there is none."""
        for path in (self.graph.parent / name, self.folder / name):
            if path.is_file():
                try:
                    return json.loads(path.read_bytes())
                except ValueError as error:
                    raise PolicyError(f'{path} is not valid JSON: {error}. Fetch or export the model again.') from None
        return {}


def find_model(model: object, revision: str | None, file: str | None, owner: str) -> ModelFiles:
    """Find the model in a folder, or else download what it needs into the hub client's cache."""
    if not isinstance(model, str | Path) or not model:
        raise PolicyError(f'{owner}: `model` must be a name on the Hugging Face hub or a folder.')
    folder = Path(model).expanduser().absolute()
    if folder.is_dir():
        if revision is not None:
            raise PolicyError(f'{owner}: {model} is a folder, which has no `revision`. Leave that out.')
        names = {path.relative_to(folder).as_posix() for path in folder.rglob('*') if path.is_file()}
        graph, tokenizer = _choose(names, file, str(model), owner)
        return ModelFiles(folder, folder / graph, folder / tokenizer)
    if isinstance(model, Path) or model.startswith(('.', '/', '~')) or folder.exists():
        raise PolicyError(f"{owner}: there is no folder {folder}. Give the folder that holds the model's config.json.")
    try:
        return _download(model, revision, file, owner)
    except PolicyError:
        raise
    except HFValidationError:
        raise PolicyError(f'{owner}: {model!r} is neither a folder nor a hub name such as publisher/model.') from None
    except Exception as error:
        raise PolicyError(
            f'{owner}: {model!r} is no folder, and could not be fetched from the Hugging Face hub '
            f'({type(error).__name__}). Check the name, `revision`, the network and, for a gated model, HF_TOKEN.'
        ) from error


class _NoBar(tqdm):
    """A progress bar that draws nothing. The usual one shows at every start, even with nothing to fetch."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{**options, 'disable': True})  # type: ignore[no-untyped-call]


def _download(model: str, revision: str | None, file: str | None, owner: str) -> ModelFiles:
    # A snapshot is named after its commit and records its list of files, so the rest works offline once it has run.
    folder = Path(
        huggingface_hub.snapshot_download(model, revision=revision, allow_patterns='config.json', tqdm_class=_NoBar)
    )
    names = {entry.path for entry in huggingface_hub.get_cached_repo_tree(model, revision=folder.name)}
    graph, tokenizer = _choose(names, file, model, owner)
    for name in sorted(names):
        # The weights of a large graph lie in files whose names begin with its own.
        if name == tokenizer or name.startswith(graph) or PurePosixPath(name).name in _SETTINGS:
            huggingface_hub.hf_hub_download(model, name, revision=folder.name)
    return ModelFiles(folder, folder / graph, folder / tokenizer)


def _choose(names: Collection[str], file: str | None, model: str, owner: str) -> tuple[str, str]:
    """The names of the graph and of the tokenizer."""
    graphs = sorted(name for name in names if name.endswith('.onnx'))
    if not graphs:
        raise PolicyError(
            f'{owner}: {model} has no ONNX file. Name a model that has one, or export this one with '
            f'`optimum-cli export onnx --model {model} FOLDER` and give that folder as `model`.'
        )
    wanted = (file,) if file is not None else graphs if len(graphs) == 1 else _GRAPHS
    graph = next((name for name in wanted if name in graphs), None)
    if graph is None:
        raise PolicyError(f'{owner}: set `file` to one of the ONNX files of {model}: {", ".join(graphs)}.')
    for tokenizer in (str(PurePosixPath(graph).with_name(_TOKENIZER)), _TOKENIZER):
        if tokenizer in names:
            return graph, tokenizer
    raise PolicyError(
        f'{owner}: {model} has no {_TOKENIZER}. Write one into a folder with the model, with transformers: '
        f'AutoTokenizer.from_pretrained({model!r}).save_pretrained(FOLDER).'
    )
