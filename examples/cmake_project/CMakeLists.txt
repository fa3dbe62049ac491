cmake_minimum_required(VERSION 3.20)
project(my_compiler NONE)

# Found through the prefold command on the path.
find_package(Prefold REQUIRED)

set(MODEL "${CMAKE_CURRENT_SOURCE_DIR}/../bazel_project" CACHE PATH "The folder of the model")

prefold_add_module(folded ALL
  INPUT "${MODEL}/model.mlir"
  OUTPUT folded.mlir
  POLICY "${MODEL}/policy.toml"
  ROUTINES "${MODEL}/routines/routines.toml"
  PARAMETERS "${MODEL}/weights.safetensors"
  REPORT reports/folded.json
  OPTIONS --verify)
