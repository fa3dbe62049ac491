"""MLIR's string literals, and keys that may be bare or quoted."""

import re

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
BARE_KEY = rb"[A-Za-z_][\w$.]*+"
KEY = rb"(?:%s|%s)" % (BARE_KEY, STRING)
COMMENT = rb"//[^\n\r]*+"

_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) == 2:
        return bytes([int(code, 16)])
    if code not in _NAMED_ESCAPES:
        raise ValueError("unknown escape in a string")
    return _NAMED_ESCAPES[code]


def unquoted(token: bytes) -> bytes:
    """The value of a key or a string literal. Raises ValueError on a bad escape."""
    return re.sub(rb"\\([0-9A-Fa-f]{2}|.)", _unescaped, token[1:-1]) if token.startswith(b'"') else token


def quoted(value: bytes) -> bytes:
    return b'"%s"' % re.sub(rb"[^ !#-\[\]-~]", lambda char: b"\\%02X" % char[0][0], value)


def key_token(key: bytes) -> bytes:
    return key if re.fullmatch(BARE_KEY, key) else quoted(key)


def shown(key: bytes) -> str:
    """A key as it appears in a message."""
    return f"'{key.decode(errors='backslashreplace')}'"


def odd_character(text: str) -> str:
    """Words for an error at the start of this text, if the character there is hard to see or to tell from another."""
    if not re.match(r"[^ -~\t\r\n]", text):
        return ""
    import unicodedata

    return f", at U+{ord(text[0]):04X} {unicodedata.name(text[0], '(a control character)')}"
