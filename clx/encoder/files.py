"""Finding an encoder's files, and identifying them by their content."""

import hashlib
import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from clx.errors import ClxError, require
from clx.paths import user_path

# Weights, configuration, vocabularies and chat templates. No Python source and no pickle matches one of these.
FILE_PATTERNS = (
    "*.safetensors", "*.json", "*.txt", "*.model", "*.jinja",
    "*.codes", "*.spm", "*.tiktoken", "*.tokenizer", "*tokenizer.model.v*",
)  # fmt: skip
_OTHER_RUNTIMES = ("onnx", "openvino")
_EXCLUDED_PREFIXES = (".", *_OTHER_RUNTIMES)  # of the relative paths that the checksum skips
_EXTERNAL_PATH_KEYS = ("base_model_name_or_path", "tokenizer_name_or_path")
# transformers fetches the code for these settings from Hugging Face, whatever `trust_remote_code` is.
_KERNELS = re.compile(
    r'_implementation": (?!null|"sdpa"|"eager")|"(use_kernels|kernel_config|quantization_config)": (?!null|false)'
)
INSTALL = 'pip install -e ".[encoder]"'


def require_libraries() -> None:
    require(
        find_spec("sentence_transformers"),
        f"An encoder needs the package sentence-transformers. In a clone of clx, run: {INSTALL}",
    )


def is_folder(name: str) -> bool:
    """Whether `name` is a path, rather than the `owner/model` of a repository at Hugging Face."""
    return name.count("/") != 1 or name.startswith(("/", ".", "~")) or user_path(name).is_dir()


def locate_encoder(name: str, revision: str | None, file_patterns: Sequence[str], download: bool) -> Path:
    """The folder with the encoder's files. Without `download`, the network is not used."""
    require_libraries()
    folder = user_path(name).absolute() if is_folder(name) else _fetch_snapshot(name, revision, file_patterns, download)
    require(
        (folder / "modules.json").is_file() or (folder / "config.json").is_file(),
        f"There is no encoder at {name}, as there is no modules.json or config.json.",
    )
    weights, pickles = ({path.parent for path in folder.glob(f"**/*{ending}")} for ending in (".safetensors", ".bin"))
    require(
        weights and all(path.name in _OTHER_RUNTIMES for path in pickles - weights),
        f"{name} lacks weights in the safetensors format. clx loads no other, as a pickle can run code.",
    )
    for config in folder.rglob("*config.json"):
        require(
            not _KERNELS.search(json.dumps(_read_config(config))),
            f"{config} asks for kernels that would be downloaded. clx runs no such code.",
        )
    return folder


def validate_self_contained(directory: Path) -> None:
    """Raise ClxError if loading the encoder in `directory` would read a file that its checksum does not cover."""
    references = [
        f"the directory link {path.name}"
        for path in directory.rglob("*")
        if path.is_symlink() and path.is_dir() and not str(path.relative_to(directory)).startswith(_EXCLUDED_PREFIXES)
    ]
    for path in directory.rglob("*config.json"):
        if path.name.startswith(("adapter_", "sentence_")) and isinstance(config := _read_config(path), dict):
            references += [f"{key}={config[key]}" for key in _EXTERNAL_PATH_KEYS if config.get(key)]
    if isinstance(modules := _read_config(directory / "modules.json"), list):
        module_paths = (PurePosixPath(str(module.get("path", ""))) for module in modules if isinstance(module, dict))
        references += [
            f"the module path {path}"
            for path in module_paths
            if path.parts and (path.is_absolute() or ".." in path.parts or str(path).startswith(_EXCLUDED_PREFIXES))
        ]
    require(
        not references,
        f"The encoder in {directory} depends on files that its checksum cannot cover, through {', '.join(references)}. "
        "Save it into one directory, with any adapter merged into its weights.",
    )


def compute_checksum(directory: Path, file_patterns: Sequence[str]) -> str:
    """Return the SHA-256 of the relative paths and SHA-256s of the files that match one of `file_patterns`."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()):
        if not name.startswith(_EXCLUDED_PREFIXES) and any(fnmatchcase(name, pattern) for pattern in file_patterns):
            with (directory / name).open("rb") as file:
                digest.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return digest.hexdigest()


def _read_config(path: Path) -> Any:
    """Return the JSON value in `path`, or None if it is missing or invalid, which the encoder's loader reports."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _fetch_snapshot(name: str, revision: str | None, file_patterns: Sequence[str], download: bool) -> Path:
    from huggingface_hub import snapshot_download

    def find(offline: bool) -> Path:
        directory = snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(file_patterns),
            ignore_patterns=[f"{runtime}/*" for runtime in _OTHER_RUNTIMES],
            local_files_only=offline,
        )
        return Path(directory)

    try:
        return find(offline=True)
    except (OSError, ValueError):
        require(download, f"The encoder {name} is not on this machine.")
    try:
        return find(offline=False)
    except Exception as error:  # The errors of the hub's HTTP client have no base class in common with its own.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ClxError(
            f"{name} is not a folder here, and could not be downloaded from Hugging Face: {reason}"
        ) from None
