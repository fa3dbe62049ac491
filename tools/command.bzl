"""Runs a Python module in prefold's own environment, whatever Python toolchain the workspace has."""

_LAUNCHER = """#!/bin/sh
runfiles=$0.runfiles
[ -d "$runfiles" ] || runfiles=${{RUNFILES_DIR:-$TEST_SRCDIR}}
case $runfiles in /*) ;; *) runfiles=$PWD/$runfiles ;; esac
lock=$(realpath "$runfiles/{lock}")
export PYTHONPATH="{path}${{PYTHONPATH:+:$PYTHONPATH}}"
cd "${{BUILD_WORKING_DIRECTORY:-.}}" && exec "${{lock%/*}}/venv/bin/python" -P -m {module} "$@"
"""

def _python_command(ctx):
    # The environment is found through its lock, so a cached action depends on the versions and not on any path.
    lock = ctx.file._lock
    imports = depset(transitive = [dep[PyInfo].imports for dep in ctx.attr.deps])  # buildifier: disable=native-py
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(launcher, is_executable = True, content = _LAUNCHER.format(
        lock = lock.short_path.removeprefix("../"),
        path = ":".join(["$runfiles/" + folder for folder in imports.to_list()] or ["$runfiles"]),
        module = ctx.attr.module,
    ))
    runfiles = ctx.runfiles([lock]).merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])
    return [DefaultInfo(executable = launcher, runfiles = runfiles)]

python_command = rule(
    implementation = _python_command,
    executable = True,
    attrs = {
        "deps": attr.label_list(doc = "Python libraries."),
        "module": attr.string(mandatory = True, doc = "What `python -m` runs."),
        "_lock": attr.label(default = "@prefold_python//:requirements.lock", allow_single_file = True),
    },
)
