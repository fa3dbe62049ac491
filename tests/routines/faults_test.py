"""A routine or a manifest that is wrong gives an error that names it, and no output."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.builder import Builder
from tests.support.folding import COMMAND, fold, run
from tests.support.routines import call, declare, module

W = np.arange(300, dtype="i2")
ENTRY = '[routine.f]\nsources = ["f.c"]\n'
HEADERS = "".join(f"#include <{name}.h>\n" for name in ["stdio", "stdlib", "string", "unistd", "prefold_memref"])


def text():
    b = Builder()
    return module(b, *call(b, "f", [b.resource(W)], W))


def error(folder, manifest, *options, **files):
    declare(folder, manifest, in_mlir=text(), out_mlir="old", **files)
    done = run("in.mlir", "-o", "out.mlir", "--routines", "routines.toml", *options, cwd=folder)
    assert (done.returncode, (folder / "out.mlir").read_text()) == (1, "old")
    return done.stderr


def bare(body):
    return f"{HEADERS}void f(short *from, short *to) {{ {body} }}"


COPY = "memcpy(to, from, 600);"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (bare("nonsense"), "does not compile:\n"),
        ("void g(void) {}", "does not define the symbol 'f'"),
        (bare("void helper(void); helper();"), "does not link:\n"),
        (bare('puts("last words"); *(volatile int *)8 = 1;'), "crashed: Segmentation fault\n  last words"),
        (bare("abort();"), "crashed: Aborted"),
        (bare("exit(0);"), "exited with status 0 instead of returning"),
        (bare("for (;;) pause();"), "did not finish in 2 seconds"),
        (bare('for (;;) puts("busy");'), "did not finish in 2 seconds"),
        (bare(COPY + "to[300] = 0xA5A5;"), "went past the end of result 0 (tensor<300xi16>)"),
        (bare("memcpy(to, from, 602);"), "went past the end of result 0"),
        (bare(COPY + "to[100000] = 0;"), "went past the end of result 0"),
        (bare(COPY + "to[-1] = 0;"), "went before the start of result 0"),
        (bare(COPY + "from[7] = 0;"), "wrote into operand 0 (tensor<300xi16>), which is an input"),
        (bare("memcpy(to, from, 599);"), "never wrote element [299] of result 0"),
        (bare("for (int n = 0; n < 300; ++n) to[n] += 1;"), "gave two values for element [0]"),
        (bare("memcpy(to, from + 1, 600);"), "gave two values for element [299]"),
    ],
    ids=lambda value: value[-40:],
)
def test_bare_faults(tmp_path, code, message):
    found = error(tmp_path, ENTRY + "timeout = 2", f_c=code)
    assert found.startswith(f"in.mlir:4:12: error: the routine 'f' on the host {message}")


def ciface(allocated=600, copied=600, size=300, block="malloc(%d)"):
    return f"""{HEADERS}typedef PREFOLD_MEMREF(short, 1) vector;
    void _mlir_ciface_f(vector *to, vector *from) {{
      short *volatile data = {block % allocated};
      memcpy(data, from->aligned, {copied});
      *to = (vector){{data, data, 0, {{{size}}}, {{1}}}};
    }}"""


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (ciface(copied=598), "never wrote element [299]"),
        (ciface(copied=598, block="aligned_alloc(8, %d)"), "never wrote element [299]"),
        (ciface(copied=602), "went past the end of result 0"),
        (ciface(allocated=500), "allocated too few bytes for result 0"),
        (ciface(allocated=75, copied=75), "allocated too few bytes for result 0"),
        (ciface(copied=598, block="realloc(malloc(400), %d)"), "never wrote element [299]"),
        (ciface(size=299), "a descriptor with other sizes"),
        ("void _mlir_ciface_f(void) {}", "a descriptor with other sizes"),
        (bare(COPY), "does not define the symbol '_mlir_ciface_f'"),
    ],
    ids=range(9),
)
def test_ciface_faults(tmp_path, code, message):
    assert message in error(tmp_path, ENTRY + 'abi = "ciface"', f_c=code)


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        (bare("for (int n = 1; n < 300; ++n) to[n] |= from[n];"), "zeroed_outputs = true"),
        (bare("if (getchar() == EOF) " + COPY), ""),
        (ciface(block="calloc(1, %d)"), 'abi = "ciface"'),
        (ciface(block="realloc(malloc(400), %d)"), 'abi = "ciface"'),
        (ciface(block="({ static short fixed[%d]; fixed; })"), 'abi = "ciface"'),
    ],
    ids=range(5),
)
def test_what_only_looks_like_a_fault(tmp_path, code, settings):
    fold(tmp_path, text(), routines=declare(tmp_path, ENTRY + settings, f_c=code)).assert_returns(W)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "vendor.py:1: ZeroDivisionError"),
        ("w[0] = 1", "read-only"),
        ("return w[1:]", "result 0 (tensor<300xi16>) is wrong: its shape is [299]"),
        ("return w / 2", "are not all integers of 16 bits"),
        ("return w, w", "it returned 2 results, not 1"),
        ("import os; os.abort()", "crashed: Aborted"),
        ("return (", "SyntaxError"),
    ],
)
def test_python_faults(tmp_path, body, message):
    assert message in error(tmp_path, '[routine.f]\npython = "vendor:f"', vendor_py=f"def f(w): {body}")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('[routine.f]\nsource = ["f.c"]', "routines.toml:2:1: error: unknown key 'source'; did you mean 'sources'?"),
        ('[routines.f]\nsources = ["f.c"]', "1:2: error: unknown key 'routines'; did you mean 'routine'?"),
        ('[routine]\nsources = ["f.c"]', "[routine.NAME]"),
        ('[routine.f]\nsources = "f.c"', "'sources' must be a list of strings"),
        ("[routine.f]", "needs either sources and objects, or python"),
        (ENTRY + '[routine.g]\nsources = ["g.c"]', "4:1: error: the routine 'g' needs "),
        (ENTRY + 'target = "hexagone"', "3:1: error: there is no target 'hexagone'; did you mean 'hexagon'?"),
        (ENTRY + 'symbol = "f(); evil"', "is not a name in C"),
        (ENTRY + "index_bits = 16", "must be 32 or 64"),
        (ENTRY + 'target = "x"\n[target.x]\nrun = "sim"', "needs its C compiler"),
        (ENTRY + 'target = "x"\n[target.x]\ncc = "vendor-cc"', "on x needs the program 'vendor-cc'"),
        (ENTRY + 'target = "arm"\n[target.arm]\nrun = "qemu-absent"', "apt-get install qemu-user"),
    ],
)
def test_bad_manifests(tmp_path, manifest, message):
    assert message in error(tmp_path, manifest, f_c=bare(COPY))


@pytest.mark.parametrize("where", ["target", "both"])
def test_the_host_never_stands_in_for_a_target(tmp_path, where):
    assert "the routine 'f' names no target" in error(tmp_path, ENTRY, "--run-on", where, f_c=bare(COPY))


def test_no_runner_outlives_a_killed_prefold(tmp_path):
    code = bare('FILE *log = fopen("pids", "a"); fprintf(log, "%d\\n", getpid()); fclose(log); for (;;) pause();')
    declare(tmp_path, ENTRY, f_c=code, in_mlir=text())
    log = tmp_path / "pids"

    def eventually(condition):
        for _ in range(600):
            if condition():
                return True
            time.sleep(0.05)
        return False

    def has_ended(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except OSError:
            return True

    with subprocess.Popen([*COMMAND, "in.mlir", "--routines", "routines.toml"], cwd=tmp_path) as folding:
        started = eventually(lambda: log.exists() and len(log.read_text().split()) == 2)
        folding.kill()
    assert started and eventually(lambda: all(map(has_ended, log.read_text().split())))


def test_the_c_library_never_stands_in_for_a_routine(tmp_path):
    manifest = '[routine.f]\nsymbol = "sync"\nsources = ["f.cc"]\nzeroed_outputs = true'
    assert "does not define the symbol 'sync'" in error(tmp_path, manifest, f_cc="void sync(short *, short *) {}")


@pytest.mark.parametrize(("command", "kind"), [("ar rcT f.a f.o", "thin archive"), ("cc -shared f.o -o f.a", "shared")])
def test_objects_that_only_point_at_code_are_refused(tmp_path, command, kind):
    (tmp_path / "f.c").write_text("void f(void) {}")
    subprocess.run(f"cc -fPIC -c f.c && {command}", shell=True, cwd=tmp_path, check=True)
    assert kind in error(tmp_path, '[routine.f]\nobjects = ["f.a"]')
