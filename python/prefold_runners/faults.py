"""How a routine fails."""


class Fault(Exception):
    """The message continues a sentence that starts with the routine's name."""


def with_output(cause: str, output: bytes) -> Fault:
    """Adds what a tool or a routine printed, without anything that could steer a terminal."""
    lines = output.decode(errors="backslashreplace").expandtabs().strip().splitlines()
    return Fault("\n".join([cause, *(f"  {line if line.isprintable() else ascii(line)[1:-1]}" for line in lines)]))
