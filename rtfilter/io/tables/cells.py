"""Reading the cells of a text table, and writing numbers the way that a column has them."""

import dataclasses
import math
import re
from collections.abc import Sequence

import numpy as np

WRAPPING = " \t\r\n\"'\u00a0"
MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "#nv", "null", "none", "-", "--", "?", "."}
# With either decimal mark, and with thousands separators so that those can be refused by name.
NUMBER = re.compile(
    r"[-+\u2212]?(?:(?:\d{1,3}(?:[,.' \u00a0\u202f]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+|inf)(?:e[-+]?\d+)?", re.IGNORECASE
)
MEASURE = re.compile(rf"\(?{NUMBER.pattern}(?: ?[a-zµ%]{{1,4}}|[-)])?", re.IGNORECASE)  # 5 mV, (5) and 5-, likewise
STAMP = re.compile(r"\[?(?:[\w./, -]{6,32}[T ])?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)(?:\D.{0,15})?")
_DIGITS_OF_FLOAT64 = 17


def core(cell: str) -> str:
    return cell.strip(WRAPPING)


def is_missing(cell: str) -> bool:
    return core(cell).lower() in MISSING


def read_number(cell: str, decimal: str) -> float | None:
    """NaN for a missing sample, and None for anything else that is no number."""
    text = core(cell)
    if text.lower() in MISSING:
        return math.nan
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, ".").replace("\u2212", "-"))
    except ValueError:
        return None


def read_stamp(cell: str) -> float | None:
    """Seconds of a time of day. Only steps matter, so the date, whose order is anyone's guess, is passed over."""
    if parts := STAMP.fullmatch(core(cell)):
        return 3600 * float(parts[1] or 0) + 60 * float(parts[2]) + float(parts[3].replace(",", "."))
    return math.nan if is_missing(cell) else None


@dataclasses.dataclass
class NumberStyle:
    """The most digits that a column's numbers have."""

    decimal: str
    decimals: int = 0
    fewest_decimals: int = 1 << 30
    digits: int = 1  # significant ones
    plain: bool = False  # whether any number is written without an exponent
    exponent: str = ""  # "e" or "E", if any has one

    def add(self, cells: Sequence[str], values: np.ndarray) -> None:
        text = np.strings.strip(np.array(cells, str)[np.isfinite(values) & (values != 0)], WRAPPING)
        if not text.size:
            return
        scientific = np.zeros(len(text), bool)
        for letter in "eE":
            if (found := np.strings.find(text, letter) >= 0).any():
                self.exponent, text, scientific = letter, np.strings.partition(text, letter)[0], scientific | found
        self.plain |= not scientific.all()
        decimals = np.strings.str_len(np.strings.partition(text, self.decimal)[2])
        self.decimals = max(self.decimals, int(decimals.max()))
        self.fewest_decimals = min(self.fewest_decimals, int(decimals.min()))
        digits = np.strings.lstrip(text, "+-\u22120" + self.decimal)
        length = np.strings.str_len(digits) - np.strings.count(digits, self.decimal)
        self.digits = min(max(self.digits, int(length.max())), _DIGITS_OF_FLOAT64)

    def spell(self, values: np.ndarray) -> list[str]:
        if self.exponent and self.plain:
            texts = [f"{value:z.{self.digits}{'g' if self.exponent == 'e' else 'G'}}" for value in values.tolist()]
        elif self.exponent or self.decimals <= self.fewest_decimals:
            form = f"z.{self.decimals}{self.exponent or 'f'}"
            texts = [format(value, form) for value in values.tolist()]
        else:  # written to so many significant digits, or with its last zeros dropped
            whole_digits = np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros(len(values)))) + 1
            decimals = np.clip(self.digits - whole_digits, self.fewest_decimals, self.decimals).astype(int)
            texts = [f"{value:z.{places}f}" for value, places in zip(values.tolist(), decimals.tolist(), strict=True)]
        return texts if self.decimal == "." else [text.replace(".", ",") for text in texts]
