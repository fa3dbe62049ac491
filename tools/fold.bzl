"""Rules that fold a module as part of a build, and test what folding gives."""

# A cache in the user's home would be an input that Bazel does not know of.
_ROUTINES = """PREFOLD_CACHE=$(mktemp -d)
export PREFOLD_CACHE
trap 'rm -rf "$PREFOLD_CACHE"' EXIT
"""

_ATTRIBUTES = {
    "data": attr.label_list(allow_files = True, doc = "Other files that are read: routines' code, and shards."),
    "emulation": attr.label_list(allow_files = True, doc = "Runners and emulators. The macros set this."),
    "flags": attr.string_list(doc = "Other options of the command."),
    "parameters": attr.label_list(allow_files = True, doc = "Archives to mount."),
    "passes": attr.string_list(doc = "The passes, in order."),
    "policy": attr.label(allow_single_file = [".toml"], doc = "A policy file."),
    "preset": attr.string(doc = "A policy by its name."),
    "routines": attr.label(allow_single_file = True, doc = "A manifest."),
    "run_on": attr.string(values = ["", "host", "target", "both"], doc = "Where routines run."),
    "src": attr.label(allow_single_file = True, mandatory = True, doc = "The module."),
}

def _quoted(word):
    return "'%s'" % word.replace("'", "'\\''")

def _inputs(ctx):
    return [file for name in ["src", "policy", "routines", "parameters", "data", "emulation"] for file in getattr(ctx.files, name)]

def _command(ctx, path_of, extra):
    """Shell text that ends with the call of prefold. `path_of` says where a file is when it runs."""
    if ctx.attr.policy and ctx.attr.preset:
        fail("give policy or preset, not both; a policy file can name its preset")
    options = [
        ("policy", path_of(ctx.file.policy) if ctx.attr.policy else ctx.attr.preset),
        ("passes", ",".join(ctx.attr.passes)),
        ("routines", path_of(ctx.file.routines) if ctx.attr.routines else ""),
        ("run-on", ctx.attr.run_on),
    ] + [("parameters", path_of(file)) for file in ctx.files.parameters]
    words = ["--%s=%s" % option for option in options if option[1]] + ctx.attr.flags + extra
    lines = ["set -euo pipefail", "unset BUILD_WORKING_DIRECTORY", _ROUTINES if ctx.attr.routines else ""]
    for file in ctx.files.emulation if ctx.attr.routines else []:
        if file.extension == "tar":
            lines.append('tar -xf %s -C "$PREFOLD_CACHE"' % _quoted(path_of(file)))
        else:
            lines.append('export PATH="$PWD"/%s:"$PATH"' % _quoted(path_of(file).rpartition("/")[0]))
    call = [path_of(ctx.executable.tool)] + words + ["--", path_of(ctx.file.src)]
    return "\n".join(lines + [" ".join([_quoted(word) for word in call])])

def _in_action(file):
    return file.path

def _in_test(file):
    return "./" + file.short_path

def _module(ctx):
    written = {"-o": ctx.outputs.out, "--export-parameters": ctx.outputs.export_parameters, "--report": ctx.outputs.report}
    ctx.actions.run_shell(
        command = _command(ctx, _in_action, [word for flag, file in written.items() if file for word in (flag, file.path)]),
        inputs = _inputs(ctx),
        outputs = [file for file in written.values() if file],
        tools = [ctx.attr.tool[DefaultInfo].files_to_run],
        use_default_shell_env = True,
        # The Python environment is on this machine only.
        execution_requirements = {"block-network": "", "no-remote-exec": ""},
        mnemonic = "Prefold",
        progress_message = "Folding %{input}",
    )
    return [DefaultInfo(files = depset([ctx.outputs.out]))]

def _test(ctx):
    checks = ctx.file.checks or ctx.file.src
    check = [_in_test(ctx.executable.filecheck), _in_test(checks)] + ctx.attr.check_flags
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    pipeline = _command(ctx, _in_test, ["--verify"]) + " | " + " ".join([_quoted(word) for word in check])
    ctx.actions.write(script, "#!/usr/bin/env bash\n%s\n" % pipeline, is_executable = True)
    tools = [tool[DefaultInfo].default_runfiles for tool in (ctx.attr.tool, ctx.attr.filecheck)]
    files = _inputs(ctx) + [checks, ctx.executable.tool, ctx.executable.filecheck]
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(files).merge_all(tools))]

_prefold_module = rule(
    implementation = _module,
    attrs = _ATTRIBUTES | {
        "export_parameters": attr.output(doc = "A new pack."),
        "out": attr.output(mandatory = True, doc = "The folded module."),
        "report": attr.output(doc = "Every decision, as .json or .html."),
        "tool": attr.label(default = "//tools:fold", executable = True, cfg = "exec"),
    },
)

_prefold_test = rule(
    implementation = _test,
    test = True,
    attrs = _ATTRIBUTES | {
        "check_flags": attr.string_list(doc = "Options for FileCheck."),
        "checks": attr.label(allow_single_file = True, doc = "The patterns, if they are not in the module."),
        "filecheck": attr.label(default = "//tools:filecheck", allow_files = True, executable = True, cfg = "target"),
        "tool": attr.label(default = "//tools:fold", executable = True, cfg = "target"),
    },
)

def _emulation(targets):
    patterns = ["//tools:%s_runner", "@prefold_qemu//:qemu-%s"]
    return [Label(pattern % target) for target in targets for pattern in patterns]

def prefold_module(name, targets = [], **kwargs):
    """Folds `src` into `out`, as a sandboxed action that can be cached.

    Args:
      name: The target's name.
      targets: The built-in targets that routines run on, such as "hexagon".
      **kwargs: See docs/builds.md.
    """
    _prefold_module(name = name, emulation = _emulation(targets), **kwargs)

def prefold_test(name, targets = [], size = "small", **kwargs):
    """Folds `src`, verifies each value, and matches the text against FileCheck patterns.

    Args:
      name: The target's name.
      targets: The built-in targets that routines run on, such as "hexagon".
      size: As for any test.
      **kwargs: See docs/builds.md.
    """
    _prefold_test(name = name, emulation = _emulation(targets), size = size, **kwargs)
