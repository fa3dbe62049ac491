"""Matrix products and their relatives. Floats are multiplied and added in f64, and rounded once."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial, reduce
from operator import mul

from prefold_core.dialects.torch.arithmetic import factor, multiply
from prefold_core.dialects.torch.definitions import PRODUCTS, defines
from prefold_core.dialects.torch.elements import NUMBERS, STANDARD, precise, working
from prefold_core.dialects.torch.loops import Read, common_shape, converted, each, expanded, reduced, spread
from prefold_core.dialects.torch.scalars import Number, Scalar, Size, cast, is_literally, require
from prefold_core.dialects.torch.tensors import Sizes, Tensor, require_shape, reshaped


def require_one_type(*operands: Tensor | None) -> None:
    require(len({x.element for x in operands if x is not None}) == 1, "on mixed types")


def sum_of_products(loops: Sizes, kept: Sequence[int], reads: Sequence[Read]) -> Tensor:
    """The sums, not yet rounded."""
    require_one_type(*(read.tensor for read in reads))
    inner = precise(reads[0].tensor.element)

    def body(total: Scalar, *factors: Scalar) -> Scalar:
        return total + reduce(mul, (cast(number, inner) for number in factors))

    return reduced(loops, kept, reads, cast(0, inner), body)


def _matrix_product(x: Tensor, y: Tensor) -> Tensor:
    """A vector takes part without its missing axis, and batches broadcast."""
    require(x.rank > 0 and y.rank > 0, "on a tensor without dimensions")
    depth = x.shape[-1]
    require_shape([depth], [y.shape[-min(y.rank, 2)]])
    batch, rows, columns = common_shape([x.shape[:-2], y.shape[:-2]]), x.shape[-2:-1], y.shape[1:][-1:]
    loops = [*batch, *rows, *columns, depth]
    last = len(loops) - 1

    def read(matrix: Tensor, own: list[int]) -> Read:
        tensor, axes = spread(matrix, [*batch, *matrix.shape[-2:]])
        return Read(tensor, [*axes[: -len(own)], *own])

    reads = read(x, [*[len(batch)] * len(rows), last]), read(y, [last, *[last - 1] * len(columns)])
    return sum_of_products(loops, range(last), reads)


@defines("matmul", NUMBERS, PRODUCTS)
def _matmul(x: Tensor, y: Tensor) -> Tensor:
    return converted(_matrix_product(x, y), x.element)


def _of_ranks(ranks: tuple[int, int], x: Tensor, y: Tensor) -> Tensor:
    require((x.rank, y.rank) == ranks, "on operands of these ranks")
    require_shape(x.shape[:-2], y.shape[:-2])
    return _matmul(x, y)


for _name, _ranks in {"dot": (1, 1), "mv": (2, 1), "mm": (2, 2), "bmm": (3, 3)}.items():
    defines(_name, NUMBERS, PRODUCTS)(partial(_of_ranks, _ranks))


@defines("outer", STANDARD)
def _outer(x: Tensor, y: Tensor) -> Tensor:
    require(x.rank == y.rank == 1, "on operands of these ranks")
    return multiply(reshaped(x, [*x.shape, 1]), y)


@defines("addmm", NUMBERS, PRODUCTS)
def _addmm(bias: Tensor, x: Tensor, y: Tensor, beta: Number, alpha: Number) -> Tensor:
    require(x.rank == y.rank == 2, "on operands of these ranks")
    require_one_type(bias, x)
    # Whether NaN in the matrices then matters depends on the BLAS library.
    require(precise(x.element) != "f64" or alpha != 0, "with an alpha of 0")
    for number in alpha, beta:
        factor(number, working(x.element))
    product = _matrix_product(x, y)

    def body(total: Scalar, term: Scalar) -> Scalar:
        total = total if is_literally(alpha, 1) or is_literally(x.shape[1], 0) else total * alpha
        return cast(total if beta == 0 else total + cast(term, total.element) * beta, x.element)

    return each(body, product, expanded(bias, product.shape))


@defines("linear", NUMBERS, PRODUCTS)
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    require(x.rank > 0 and weight.rank in (1, 2), "on operands of these ranks")
    require_shape(x.shape[-1:], weight.shape[-1:])
    require_one_type(x, bias)
    loops = [*x.shape[:-1], *weight.shape]
    last = len(loops) - 1
    reads = Read(x, [*range(x.rank - 1), last]), Read(weight, range(x.rank - 1, last + 1))
    product = sum_of_products(loops, range(last), reads)
    if bias is None:
        return converted(product, x.element)
    require(weight.rank == 2 and bias.rank <= 1, "with a bias on operands of these ranks")
    return each(lambda total, term: cast(total + term, x.element), product, expanded(bias, product.shape))


def _labels(term: str, rank: int) -> list[Hashable]:
    """The axes under an ellipsis are labelled by their distance from its end."""
    before, dots, after = term.partition("...")
    hidden = rank - len(before + after)
    require(all(c.isascii() and c.isalpha() for c in before + after), "with a malformed equation")
    require(hidden >= 0 if dots else hidden == 0, "with an equation that does not match the ranks")
    return [*before, *range(-hidden, 0), *after]


@defines("einsum", NUMBERS, PRODUCTS)
def _einsum(equation: str, operands: Sequence[Tensor], path: Sequence[int] | None) -> Tensor:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    # Eager rounds after each pair of operands.
    require(inputs.count(",") + 1 == len(operands) <= 2 and path is None, "on more than two operands")
    labelled = [_labels(term, x.rank) for term, x in zip(inputs.split(","), operands, strict=True)]
    sizes: dict[Hashable, Size] = {}
    for labels, x in zip(labelled, operands, strict=True):
        for label, size in zip(labels, x.shape, strict=True):
            require_shape([sizes.setdefault(label, size)], [size])
    hidden = sum(isinstance(label, int) for label in sizes)
    if not arrow:
        output = "..." + "".join(sorted(c for c, times in Counter(inputs).items() if times == 1 and c.isalpha()))
    kept = _labels(output, len(output) + (hidden - 3 if "..." in output else 0))
    require(len(set(kept)) == len(kept) and set(kept) <= set(sizes), "with a malformed equation")
    summed = [label for label in sizes if label not in kept]
    # Eager first sums an axis that only one operand has, which rounds floats and widens integers.
    if any(sum(label in labels for labels in labelled) == 1 for label in summed):
        require(len(operands) == 1 and precise(operands[0].element) in ("f64", "si64"), "with an axis summed by itself")
    order = [*kept, *summed]
    reads = [Read(x, list(map(order.index, labels))) for labels, x in zip(labelled, operands, strict=True)]
    return converted(sum_of_products([sizes[label] for label in order], range(len(kept)), reads), operands[0].element)
