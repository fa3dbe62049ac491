"""Opens archives as one set of parameters, following a sharded one to all of its files."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from prefold_core.errors import PrefoldError
from prefold_core.formats.source import Source
from prefold_core.parameters.archive import MOST_HEADER_BYTES, Archive, damaged

_GGUF_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})\.gguf", re.DOTALL)


def mount(paths: Iterable[str]) -> Archive:
    mounted, seen = Archive({}, {}, []), set()
    for path in paths:
        mounted.files.append(path)
        homes = _indexed(path) if path.lower().endswith(".json") else None
        shards = {}
        for shard in _shards(path) if homes is None else sorted(set(homes.values())):
            if os.path.realpath(shard) not in seen:
                seen.add(os.path.realpath(shard))
                shards[shard] = _read(shard)
        for shard, archive in shards.items():
            _add(mounted, _without_copies(archive, shard, homes or {}, shards))
    return mounted


def _without_copies(archive: Archive, path: str, homes: Mapping[str, str], shards: Mapping[str, Archive]) -> Archive:
    """Where two shards hold a key, the index says which one counts."""

    def is_copy(key: str) -> bool:
        home = homes.get(key, path)
        return home != path and home in shards and key in shards[home].parameters

    return archive._replace(parameters={key: found for key, found in archive.parameters.items() if not is_copy(key)})


def _add(mounted: Archive, shard: Archive) -> None:
    for key, parameter in shard.parameters.items():
        first = mounted.parameters.setdefault(key, parameter)
        if first is not parameter:
            raise PrefoldError(f"{parameter.file}:0:0", f"the parameter '{key}' is also in {first.file}")
    for key, value in shard.metadata.items():
        mounted.metadata.setdefault(key, value)
    mounted.files.extend(shard.files)


def _read(path: str) -> Archive:
    if os.path.isdir(path):
        raise PrefoldError(f"{path}:0:0", "this is a folder; name its .safetensors, .index.json or .gguf file")
    if os.path.exists(path) and not os.path.isfile(path):
        raise PrefoldError(f"{path}:0:0", "an archive is mapped, so it cannot be a pipe or a device")
    source = Source(os.path.join(os.curdir, path) if path == "-" else path)
    if source.data[:4] == b"GGUF":
        from prefold_core.parameters import gguf_file

        return gguf_file.read(source)
    if source.data[:23] == b"version https://git-lfs":
        raise damaged(source, "this is a Git LFS pointer, not the archive; run git lfs pull")
    from prefold_core.parameters import safetensors_file

    return safetensors_file.read(source)


def _shards(path: str) -> Iterator[str]:
    if split := _GGUF_SHARD.fullmatch(path):
        yield from (f"{split[1]}-{number:05}-of-{split[2]}.gguf" for number in range(1, int(split[2]) + 1))
        yield path
    else:
        yield path


def _indexed(path: str) -> dict[str, str]:
    """The file that a safetensors index names for each key."""
    source = Source(path)
    if len(source.data) > MOST_HEADER_BYTES:
        raise damaged(source, f"the index is over the limit of {MOST_HEADER_BYTES:,} bytes")
    try:
        index = json.loads(source.data[:])
    except json.JSONDecodeError as error:
        raise PrefoldError(f"{path}:{error.lineno}:{error.colno}", f"invalid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise damaged(source, f"invalid JSON: {error}") from None
    files = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(files, dict) or not all(isinstance(name, str) and name.isprintable() for name in files.values()):
        raise damaged(source, "a safetensors index needs a weight_map from keys to the names of files")
    for name in files.values():
        if os.path.isabs(name) or os.pardir in Path(name).parts:
            raise damaged(source, f"the shard '{name}' is outside the index's folder")
    return {key: os.path.join(os.path.dirname(path), name) for key, name in files.items()}
