"""Random programs with loops, branches, conversions and identities. Each step also says what it does to a shape."""

import random
from functools import reduce

import numpy as np

from tests.support.builder import blob_text, trailer

TRIPS, FLAG = 2, True  # what @main is given
_IDENTITY = "affine_map<(i, j) -> (i, j)>"
_NUMBERS = [1.0, 1.0, 0.0, -0.0, 2.0]
_BODY_OPS = ["mulf", "divf", "addf", "subf"]


def _same(shape):
    return shape


def _then(*functions):
    return lambda shape: reduce(lambda value, function: function(value), functions, shape)


class RandomProgram:
    """`shapes` has the run-time shape of each f32 tensor that @main returns."""

    def __init__(self, seed, dynamic, steps=5):
        self._random, self._dynamic = random.Random(seed), dynamic
        self._lines, self._blobs, self._count = [], {}, 0
        self.type = "tensor<?x?xf32>" if dynamic else "tensor<4x4xf32>"
        shape = (self._random.randint(1, 4), self._random.randint(2, 5)) if dynamic else (4, 4)
        data = np.random.default_rng(seed).standard_normal(shape).astype("f4")
        data.flat[:2] = -0.0, 1e-41
        self.arguments = data, np.array([TRIPS, FLAG], "i8")

        self._trips = self._emit(f"arith.index_cast {self._setting(0)} : i64 to index")
        self._flag = self._emit(f"arith.trunci {self._setting(1)} : i64 to i1")
        x, results, self.shapes = "%x", [], []
        for _ in range(steps):
            x, change = self._step(x, 2)
            self.shapes.append(shape := change(shape))
            results.append(x)
        sizes = [self._emit(f"arith.index_cast {size} : index to i64") for x in results for size in self._sizes(x)]
        sizes_type = f"tensor<{len(sizes)}xi64>"
        results.append(self._emit(f"tensor.from_elements {', '.join(sizes)} : {sizes_type}"))
        types = ", ".join([self.type] * steps + [sizes_type])
        head = f"func.func @main(%x: {self.type}, %settings: tensor<2xi64>) -> ({types}) {{"
        self.text = "\n".join([head, *self._lines, f"return {', '.join(results)} : {types}", "}", ""])
        self.text += trailer(**self._blobs) if self._blobs else ""

    def _name(self):
        self._count += 1
        return f"%v{self._count}"

    def _emit(self, text):
        self._lines.append(f"{(name := self._name())} = {text}")
        return name

    def _index(self, number):
        return self._emit(f"arith.constant {number} : index")

    def _setting(self, position):
        return self._emit(f"tensor.extract %settings[{self._index(position)}] : tensor<2xi64>")

    def _sizes(self, x):
        return [self._emit(f"tensor.dim {x}, {self._index(axis)} : {self.type}") for axis in (0, 1)]

    def _empty(self, x, order=(0, 1)):
        sizes = self._sizes(x) if self._dynamic else []
        return self._emit(f"tensor.empty({', '.join(sizes[axis] for axis in order if sizes)}) : {self.type}")

    def _step(self, x, depth):
        steps = [self._arithmetic, self._arithmetic, self._transpose, self._select]
        steps += [self._pad, self._halve, self._concat, self._square, self._flatten] if self._dynamic else [self._weigh]
        if depth and self._random.random() < 0.5:
            return self._region(x, depth - 1)
        return self._random.choice(steps)(x)

    def _arithmetic(self, x):
        number, op = self._random.choice(_NUMBERS), self._random.choice(_BODY_OPS)
        scalar = self._emit(f"arith.constant {1.0 if op == 'divf' and not number else number} : f32")
        other = self._emit(f"linalg.fill ins({scalar} : f32) outs({self._empty(x)} : {self.type}) -> {self.type}")
        operands = ["%a", self._random.choice([scalar, "%b"])][:: 1 if op == "divf" else self._random.choice([1, -1])]
        return self._emit(
            f"""linalg.generic {{indexing_maps = [{", ".join([_IDENTITY] * 3)}],
                iterator_types = ["parallel", "parallel"]}}
                ins({x}, {other} : {self.type}, {self.type}) outs({self._empty(x)} : {self.type}) {{
              ^bb0(%a: f32, %b: f32, %o: f32):
              %r = arith.{op} {", ".join(operands)} : f32
              linalg.yield %r : f32 }} -> {self.type}"""
        ), _same

    def _weigh(self, x):
        """By a resource that is all ones, or that a narrower type may hold."""
        values = self._random.choice([[1], [1, -3, 100], [0.5, -0.0, 3], [1, 2049], [0.1, 2]])
        name = f"w{len(self._blobs)}"
        self._blobs[name] = blob_text(np.resize(np.array(values, "f4"), (4, 4)))
        weight = self._emit(f"arith.constant dense_resource<{name}> : {self.type}")
        return self._emit(f"arith.mulf {x}, {weight} : {self.type}"), _same

    def _condition(self):
        holds = self._random.choice([True, False])
        kind = self._random.randrange(3)
        if kind == 0:
            return self._flag, FLAG
        if kind == 1:
            return self._emit(f"arith.constant {str(holds).lower()}"), holds
        return self._emit(f"arith.cmpi slt, {self._index(1)}, {self._index(2 * holds)} : index"), holds

    def _select(self, x):
        (condition, _), (other, _) = self._condition(), self._arithmetic(x)
        return self._emit(f"arith.select {condition}, {x}, {other} : {self.type}"), _same

    def _transpose(self, x):
        target = f"{self._empty(x, (1, 0))} : {self.type}"
        return self._emit(f"linalg.transpose ins({x} : {self.type}) outs({target}) permutation = [1, 0]"), (
            lambda shape: shape[::-1]
        )

    def _pad(self, x):
        body = f"{{ ^bb0(%i: index, %j: index): tensor.yield {self._emit('arith.constant 7.0 : f32')} : f32 }}"
        padded = self._emit(f"tensor.pad {x} low[1, 0] high[0, {self._trips}] {body} : {self.type} to {self.type}")
        return padded, lambda shape: (shape[0] + 1, shape[1] + TRIPS)

    def _halve(self, x):
        rows, columns = self._sizes(x)
        half = self._emit(f"affine.apply affine_map<()[n] -> (n ceildiv 2)>()[{rows}]")
        fewer = self._emit(f"arith.minsi {columns}, {self._index(3)} : index")
        sliced = self._emit(f"tensor.extract_slice {x}[0, 0][{half}, {fewer}][1, 1] : {self.type} to {self.type}")
        return sliced, lambda shape: (-(-shape[0] // 2), min(shape[1], 3))

    def _concat(self, x):
        x, change = self._halve(x)
        joined = self._emit(f"tensor.concat dim(1) {x}, {x} : ({self.type}, {self.type}) -> {self.type}")
        return joined, _then(change, lambda shape: (shape[0], 2 * shape[1]))

    def _square(self, x):
        (turned, _), rows, zero = self._transpose(x), self._sizes(x)[0], self._emit("arith.constant 0.0 : f32")
        empty = self._emit(f"tensor.empty({rows}, {rows}) : {self.type}")
        zeros = self._emit(f"linalg.fill ins({zero} : f32) outs({empty} : {self.type}) -> {self.type}")
        factors = f"{x}, {turned} : {self.type}, {self.type}"
        product = self._emit(f"linalg.matmul ins({factors}) outs({zeros} : {self.type}) -> {self.type}")
        return product, lambda shape: (shape[0], shape[0])

    def _flatten(self, x):
        x, change = self._halve(x)
        x, _ = self._arithmetic(x)
        flat = self._emit(f"tensor.collapse_shape {x} [[0, 1]] : {self.type} into tensor<?xf32>")
        size = self._emit(f"tensor.dim {flat}, {self._index(0)} : tensor<?xf32>")
        row = self._emit(
            f"tensor.expand_shape {flat} [[0, 1]] output_shape [1, {size}] : tensor<?xf32> into tensor<1x?xf32>"
        )
        cast = self._emit(f"tensor.cast {row} : tensor<1x?xf32> to {self.type}")
        return cast, _then(change, lambda shape: (1, shape[0] * shape[1]))

    def _conversion(self):
        """The type that a region carries, and the functions that convert to it and back."""

        def op(template):
            return lambda x: self._emit(template.format(x))

        def of(element):
            return self.type.replace("f32", element)

        def casts(type, forth, back):
            return type, op(f"{forth} : {self.type} to {type}"), op(f"{back} : {type} to {self.type}")

        kinds = [
            (self.type, _same, _same),
            (self.type, *[lambda x: self._transpose(x)[0]] * 2),
            (self.type, *[op(f"arith.negf {{}} : {self.type}")] * 2),
            casts(of("i32"), "arith.bitcast {}", "arith.bitcast {}"),
            casts(of("f16"), "arith.truncf {}", "arith.extf {}"),
            casts(of("f64"), "arith.extf {}", "arith.truncf {}"),
        ]
        if not self._dynamic:
            collapse = op(f"tensor.collapse_shape {{}} [[0, 1]] : {self.type} into tensor<16xf32>")
            expand = op(f"tensor.expand_shape {{}} [[0, 1]] output_shape [4, 4] : tensor<16xf32> into {self.type}")
            kinds += [("tensor<16xf32>", collapse, expand), casts("tensor<?x4xf32>", *["tensor.cast {}"] * 2)]
        return self._random.choice(kinds)

    def _region(self, x, depth):
        type, forth, back = self._conversion()

        def doubled(value):
            return self._emit(f"arith.add{'i' if 'xi' in type else 'f'} {value}, {value} : {type}")

        def enter(value):
            return doubled(forth(value)) if self._random.random() < 0.1 else forth(value)

        def leave(value):
            if self._random.random() < 0.15:  # a second user
                return self._emit(f"arith.subf {back(value)}, {back(doubled(value))} : {self.type}")
            return back(value)

        def work(value):
            changes = []
            for _ in range(self._random.randint(0, 2)):
                value, change = self._step(value, depth)
                changes.append(change)
            return enter(value), _then(*changes)

        kind = self._random.choice([self._for, self._affine_for, self._while, self._if, self._switch])
        if kind in (self._if, self._switch):
            carried = enter(x)
            result, change = kind(type, lambda: work(leave(carried) if self._random.random() < 0.3 else x))
        else:
            bound, trips = self._random.choice([(self._trips, TRIPS), *((self._index(n), n) for n in (0, 1, 2))])
            result, change = kind(type, enter(x), bound, lambda value: work(leave(value)))
            change = _then(*[change] * trips)
        return leave(result), change

    def _close(self, terminator, type, value, change):
        self._lines.append(f"{terminator} {value} : {type} }}")
        return change

    def _for(self, type, first, bound, body):
        steps, carried = f"{self._index(0)} to {bound} step {self._index(1)}", self._name()
        result = self._emit(f"scf.for {self._name()} = {steps} iter_args({carried} = {first}) -> {type} {{")
        return result, self._close("scf.yield", type, *body(carried))

    def _affine_for(self, type, first, bound, body):
        carried = self._name()
        result = self._emit(f"affine.for {self._name()} = 0 to {bound} iter_args({carried} = {first}) -> {type} {{")
        return result, self._close("affine.yield", type, *body(carried))

    def _while(self, type, first, bound, body):
        tested, count, carried, passed, result = (self._name() for _ in range(5))
        types, start = f"{type}, index", self._index(0)
        self._lines.append(
            f"{result}:2 = scf.while ({tested} = {first}, {count} = {start}) : ({types}) -> ({types}) {{"
        )
        goes_on = self._emit(f"arith.cmpi slt, {count}, {bound} : index")
        self._lines.append(f"scf.condition({goes_on}) {tested}, {count} : {types} }} do {{")
        self._lines.append(f"^bb0({carried}: {type}, {passed}: index):")
        value, change = body(carried)
        following = self._emit(f"arith.addi {passed}, {self._index(1)} : index")
        return f"{result}#0", self._close("scf.yield", types, f"{value}, {following}", change)

    def _if(self, type, body):
        condition, holds = self._condition()
        result = self._emit(f"scf.if {condition} -> {type} {{")
        taken = self._close("scf.yield", type, *body())
        self._lines.append("else {")
        other = self._close("scf.yield", type, *body())
        return result, taken if holds else other

    def _switch(self, type, body):
        selector, number = self._random.choice([(self._trips, TRIPS), *((self._index(n), n) for n in (0, 1, 2))])
        result, changes = self._emit(f"scf.index_switch {selector} -> {type}"), {}
        for label in "case 2", "case 0", "default":
            self._lines.append(f"{label} {{")
            changes[label] = self._close("scf.yield", type, *body())
        return result, changes.get(f"case {number}", changes["default"])
