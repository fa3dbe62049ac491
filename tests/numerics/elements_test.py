"""Element types, as they are read from the bindings."""

import pickle

import pytest

from prefold_core.ir.types import TypeReader, element_named
from tests.support.folding import MLIR


def read(name):
    with MLIR.context():
        return TypeReader(MLIR).read(MLIR.ir.Type.parse(f"tensor<2x{name}>")).element


@pytest.mark.parametrize(
    ("name", "bits", "kind", "signedness", "part"),
    [
        ("i1", 1, "integer", "signless", "i1"),
        ("si4", 4, "integer", "signed", "si4"),
        ("ui128", 128, "integer", "unsigned", "ui128"),
        ("index", 64, "index", "signless", "index"),
        ("bf16", 16, "float", "signless", "bf16"),
        ("f8E4M3FN", 8, "float", "signless", "f8E4M3FN"),
        ("complex<f32>", 32, "complex", "signless", "f32"),
        ("complex<ui8>", 8, "complex", "signless", "ui8"),
    ],
)
def test_the_fields_of_an_element(name, bits, kind, signedness, part):
    element = read(name)
    assert (element.name, element.bits, element.kind, element.signedness) == (name, bits, kind, signedness)
    assert (element.part, element.storage, element.expressed, element.packing) == (read(part), element, None, 1)
    assert element == element_named(name) == pickle.loads(pickle.dumps(element))
    assert ascii(element) == f"Element(name='{name}', bits={bits})"
