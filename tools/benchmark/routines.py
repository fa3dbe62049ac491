"""What prefold adds to a routine's own time, on weights with the sizes of BERT's.

`routines FILE` writes the module, in a process of its own so that its memory is not counted.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmark.modules import measure

_HERE = Path(__file__).absolute().parent
_SHAPES = [(30528, 3072), *[(768, 3072)] * 48, *[(3072, 3072), (768, 12288)] * 12]  # in bytes
_MANIFEST = '[routine.timed_pack]\nop = "dsp.pack"\nsources = ["timed_pack.c", "pack.c"]\ntarget = "hexagon"'
_RUNS_OF_EACH_CALL = 2


def _write(path: Path) -> None:
    import numpy as np

    from benchmark.workloads import write_module

    rng, lines = np.random.default_rng(0), ["%r = arith.constant 0 : i32"]
    for n, (rows, columns) in enumerate(_SHAPES):
        type = f"tensor<{rows}x{columns}xi8>"
        lines += [f"%rows{n} = arith.constant {rows} : i32", f"%columns{n} = arith.constant {columns} : i32"]
        lines.append(f'%p{n} = "dsp.pack"(%w{n}, %rows{n}, %columns{n}) : ({type}, i32, i32) -> {type}')
        lines.append(f'"dsp.use"(%p{n}) : ({type}) -> ()')
    arrays = {f"w{n}": rng.integers(-128, 128, shape, np.int8) for n, shape in enumerate(_SHAPES)}
    write_module(path, arrays, "i8", "i32", "\n".join(lines))


def compare(runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        module, output, manifest, log = (Path(name, file) for file in ("in.mlirbc", "out.mlirbc", "r.toml", "seconds"))
        subprocess.run([sys.executable, "-m", "benchmark.routines", module], check=True)
        for source in _HERE / "timed_pack.c", _HERE.parent.parent / "examples/hvx_packer/pack.c":
            shutil.copy(source, name)
        manifest.write_text(_MANIFEST)
        print(f"\n{len(_SHAPES)} calls on {module.stat().st_size / 1e6:.1f} MB, warm cache, median of {runs}")
        print(f"{'':18}{'seconds':>9}{'routine':>9}{'added':>9}{'peak MiB':>10}")
        command = [sys.executable, "-m", "prefold", str(module), "-o", str(output), f"--routines={manifest}"]
        for label, where in ("host", "host"), ("hexagon", "target"):
            samples = []
            for _ in range(runs + 1):
                log.write_text("")
                result = measure([*command, f"--run-on={where}"])
                output.unlink(missing_ok=True)
                if isinstance(result, str):
                    sys.exit(f"bench: error: prefold {result}")
                own = sum(map(float, log.read_text().split())) / _RUNS_OF_EACH_CALL
                samples.append((result.seconds, own, result.seconds - own, result.peak_mib))
            *times, peak = map(median, zip(*samples[1:], strict=True))
            print(f"{label:18}{''.join(f'{time:9.2f}' for time in times)}{peak:10.0f}", flush=True)


if __name__ == "__main__":
    _write(Path(sys.argv[1]))
