"""How folding stops: an error for the whole run, or a reason to keep one tree."""

from enum import StrEnum
from typing import NamedTuple

# Starts the message of an assert that a lowering adds for inputs that it cannot take.
OWN_ASSERT = "prefold: "
# What is left to do about an op that prefold will never evaluate.
BEFORE_EXPORT = "To be rid of it, compute its result before you export the model."


class PrefoldError(Exception):
    """Bad input, or an output that cannot be written. The message reads `place: error: cause`."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = place, cause

    def __str__(self) -> str:
        return f"{self.place}: error: {self.cause}"


class UsageError(ValueError):
    """An option's value is wrong, whatever the module."""


class Reason(StrEnum):
    """Why a tree stays at run time."""

    BROADCAST = "broadcast"
    WIDENING = "widening"
    VIEW = "view"
    GROWTH = "growth"
    LAYOUT = "layout"
    MARKED = "marked"
    WORK = "work"
    NO_DATA = "no-data"
    UNDEFINED = "undefined"
    ASSERT = "assert"
    UNSUPPORTED = "unsupported"


class Refusal(NamedTuple):
    reason: Reason
    explanation: str


class Unfoldable(Exception):
    """A tree has no value that prefold can be sure of."""

    def __init__(self, reason: Reason, explanation: str) -> None:
        super().__init__(reason, explanation)
        self.refusal = Refusal(reason, explanation)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason}: {self.refusal.explanation}"


def undefined(cause: str) -> Unfoldable:
    return Unfoldable(Reason.UNDEFINED, f"The value is undefined: {cause}. Give every element a defined value.")


LATE_DATA = Refusal(Reason.NO_DATA, "It reads a global that an initializer sets. Add the pass eval-globals.")


def missing_data(name: bytes) -> Unfoldable:
    cause = f"The weight '{name.decode(errors='backslashreplace')}' has no data."
    return Unfoldable(Reason.NO_DATA, f"{cause} Export the module with its weights, or mount them with --parameters.")


def failed_assert(message: str) -> Unfoldable:
    if message.startswith(f'"{OWN_ASSERT}'):
        return unsupported(message.strip('"').removeprefix(OWN_ASSERT))
    return Unfoldable(Reason.ASSERT, f"An assert in it would fire: {message}. Fix the data that it checks.")


def too_much_work(cause: str) -> Unfoldable:
    return Unfoldable(Reason.WORK, f"It is too much work: {cause}. To fold it, raise work_steps or loop_trips.")


def not_admitted(op_name: str, objection: str) -> Unfoldable:
    cause = f"'{op_name}' {objection} is not admitted: its dialect's reference has not confirmed that lowering."
    return Unfoldable(Reason.UNSUPPORTED, f"{cause} {BEFORE_EXPORT}")


def unsupported(cause: str, advice: str = BEFORE_EXPORT) -> Unfoldable:
    return Unfoldable(Reason.UNSUPPORTED, f"prefold cannot evaluate it: {cause}. {advice}")
