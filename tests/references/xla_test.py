"""What JAX exports folds into something that XLA compiles, and JAX's own bindings are refused with a way out."""

import os

import jax
import jax.extend.backend
import numpy as np
import pytest

import prefold
from tests.support.folding import run

FIRST, SECOND = np.random.default_rng(0).standard_normal((2, 48, 48), np.float32)
X = np.random.default_rng(1).standard_normal((4, 48), np.float32)


def model(x):
    angles = jax.numpy.arange(4 * 48, dtype=np.float32).reshape(4, 48) / 7
    weight = jax.lax.transpose(jax.numpy.asarray(FIRST), (1, 0))
    return jax.nn.relu(x @ weight * jax.numpy.cos(angles)) @ jax.numpy.tril(SECOND)


def test_closed_over_weights_fold_and_run_under_xla(tmp_path):
    (tmp_path / "in.mlir").write_text(jax.jit(model).lower(X).as_text())
    assert run(tmp_path / "in.mlir", "-o", tmp_path / "out.mlir").returncode == 0
    folded, backend = (tmp_path / "out.mlir").read_text(), jax.extend.backend.get_backend("cpu")
    assert ["stablehlo.transpose" in folded, "stablehlo.cosine" in folded] == [False, False]
    (result,) = backend.compile_and_load(folded, backend.devices()[:1]).execute([jax.device_put(X)])
    angles = np.arange(4 * 48, dtype=np.float32).reshape(4, 48) / 7
    expected = np.maximum(X @ FIRST.T * np.cos(angles), 0) @ np.tril(SECOND)
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-3)


def test_jaxs_own_bindings_are_refused_with_advice(tmp_path):
    module = jax.jit(model).lower(X).compiler_ir()
    with pytest.raises(prefold.PrefoldError, match="write the module to a file"):
        prefold.fold(module)
    (tmp_path / "in.mlir").write_text(str(module))
    with pytest.raises(prefold.PrefoldError, match="default bindings"):
        prefold.fold_file(tmp_path / "in.mlir", os.devnull, bindings="jaxlib.mlir")
