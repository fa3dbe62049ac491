import string

import numpy as np
import pytest

import prefold_kernels as kernels


@pytest.mark.parametrize("size", [0, 1, 15, 63, 64, 65, 1000, 3_000_001])
def test_both_directions_match_python(size):
    data = np.random.default_rng(size).bytes(size)
    digits = bytearray(2 * size)
    kernels.encode_hex(data, digits, jobs=2)
    assert digits.decode() == data.hex().upper()
    for text in bytes(digits), data.hex().encode():
        decoded = bytearray(size)
        kernels.decode_hex(text, decoded, jobs=2)
        assert decoded == data


@pytest.mark.parametrize("position", [0, 77, 1024, 2999])
def test_every_character_that_is_no_digit_is_found(position):
    for character in range(256):
        text = bytearray(b"a" * 3000)
        text[position] = character
        if chr(character) in string.hexdigits:
            assert kernels.count_hex_digits(text) == 3000
            continue
        assert kernels.count_hex_digits(text) == position
        with pytest.raises(ValueError, match="hex digit"):
            kernels.decode_hex(text, bytearray(1500))


def test_sizes_and_strides_are_checked():
    with pytest.raises(ValueError, match="size"):
        kernels.encode_hex(b"abc", bytearray(5))
    with pytest.raises(ValueError, match="size"):
        kernels.decode_hex(b"abc", bytearray(1))
    with pytest.raises(ValueError, match="contiguous"):
        kernels.encode_hex(np.zeros(8, "u1")[::2], bytearray(8))
