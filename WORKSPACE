workspace(name = "prefold")

load("//third_party:repositories.bzl", "prefold_repositories")

prefold_repositories()

register_toolchains("@prefold_python//:toolchain")
