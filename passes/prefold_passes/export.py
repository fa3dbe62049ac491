"""The last step of an export: move the large weights out of the module, and lay out the new pack."""

from prefold_core.errors import PrefoldError
from prefold_core.formats.pieces import Pieces
from prefold_core.ir.program import Program
from prefold_core.parameters.archive import NoPlaceInPack
from prefold_core.transforms.export.exporter import Exporter
from prefold_passes.options import Options


def exported(program: Program, options: Options, path: str) -> Pieces:
    archive, format = program.parameters.archive, program.parameters.pack
    assert format
    tensors = Exporter(program, format, options.policy.small_bytes).export()
    if too_long := [key for key in tensors if len(key.encode()) > format.LONGEST_READ_KEY]:
        more = f" and {len(too_long) - 1} more" if len(too_long) > 1 else ""
        cause = f"ggml refuses a key of over {format.LONGEST_READ_KEY} bytes, such as {too_long[0]!r}{more}"
        program.warn(f"{cause}; rename it, or export safetensors", f"{path}:0:0")
    try:
        return format.laid_out(tensors, archive.metadata if archive else {}, options.alignment)
    except NoPlaceInPack as part:
        raise PrefoldError(f"{path}:0:0", f"this format cannot carry {part}; export the other format") from None
