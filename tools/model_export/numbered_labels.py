"""Labels files whose lines each hold an id beside the name. engine/labels/numbered_labels.cpp has the same rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MOST_LABELS = 1_000_000
# Plain names hardly ever count up this far.
LONG_LIST = 10
NUMBER_PLAINLY = (
    'Write each line as "ID: NAME", with the model\'s own ids from 0, also where a name begins with a number.'
)
# A spreadsheet ends its rows with separators for the columns that are empty.
EMPTY_CELLS = ",; \t"

ID_FIRST = re.compile(r'"?([0-9]{1,9})"?(?:(\s*+[:,;=|)\uff1a\uff0c]\s*|\.(?![0-9])\s*|\s++-\s+|\s+)(.*))?')
ID_LAST = re.compile(r"([^0-9].*[:=]|(?:[^0-9]|[0-9]+ \w).*[\t,;]) *([0-9]{1,9})")
HEADER = re.compile(
    r'"?(?:\w*id|index|class|label|name|number)"?[\s:,;|]+"?(?:\w*name|label|class|\w*id|index)"?', re.IGNORECASE
)


class UnclearLabelsError(Exception):
    """Its text continues the file's name."""


@dataclass(frozen=True)
class _Line:
    """`marked` is whether more than one space sets the id apart, as it would not in a name."""

    id: int
    name: str
    marked: bool
    number: int
    has_more_cells: bool = False


class _Numbering:
    """What the numbered lines have in common."""

    def __init__(self, lines: Sequence[_Line]) -> None:
        first_lines = {line.id: line.number for line in reversed(lines)}
        self.count = len(lines)
        self.lowest, self.highest = min(first_lines), max(first_lines)
        self.names = len({line.name for line in lines} - {""})
        self.repeating_line = next((line.number for line in lines if first_lines[line.id] != line.number), 0)
        self.marked = 2 * sum(line.marked for line in lines) > self.count
        self.counts_up = self.lowest <= 1 and not self.repeating_line and self.highest - self.lowest + 1 == self.count
        # As in "1 euro" and "2 euro".
        self.has_units = 2 * self.names <= self.count


def read_numbered_labels(lines: Sequence[str], classes: int | None) -> list[str] | None:
    """The names by class, empty where there is none. None if the lines are plain names, as "7 up" is."""
    numbered, others = _sort_lines(lines)
    if len(numbered) <= len(others):
        return None
    numbers = _Numbering(numbered)
    if numbers.marked and (wide := next((line.number for line in numbered if line.has_more_cells), 0)):
        raise UnclearLabelsError(f"has more than an id and a name on line {wide}. {NUMBER_PLAINLY}")
    if others:
        if not numbers.marked and (numbers.lowest != 0 or numbers.has_units):
            return None
        raise UnclearLabelsError(f"has an id on most lines, but none on line {others[0]}. {NUMBER_PLAINLY}")
    if not numbers.marked and not _numbers_are_ids(numbers, classes in (None, len(lines))):
        return None
    if numbers.repeating_line:
        raise UnclearLabelsError(f"repeats an id on line {numbers.repeating_line}. {NUMBER_PLAINLY}")
    by_id = {line.id: line.name for line in numbered}
    return [by_id.get(index, "") for index in range(_first_id(numbers, classes), numbers.highest + 1)]


def _without_quotes(text: str) -> str:
    name = text.strip()
    return name[1:-1].strip() if len(name) >= 2 and name[0] == name[-1] and name[0] in "\"'" else name


def _after_id(match: re.Match[str], number: int) -> _Line:
    digits, between, rest = match.groups("")
    between = " " if between == "\u00a0" else between  # as typesetters write "50 km/h"
    within_number = len(between) == 1 and between != "\t" and re.match("[0-9]", rest)
    rest = rest.rstrip(EMPTY_CELLS)
    name = _without_quotes(rest)
    has_more_cells = between in (",", ";", "\t") and name == rest and between in name
    return _Line(int(digits), name, between not in ("", " ") and not within_number, number, has_more_cells)


def _sort_lines(lines: Sequence[str]) -> tuple[list[_Line], list[int]]:
    numbered, others = [], []
    for number, line in enumerate(lines, 1):
        text = line.rstrip(EMPTY_CELLS)
        if not text or text.startswith("#") or (number == 1 and HEADER.fullmatch(text)):
            continue
        match, turned = ID_FIRST.fullmatch(line), ID_LAST.fullmatch(text)
        if match and (not turned or match[2] != " "):
            numbered.append(_after_id(match, number))
        elif turned:
            numbered.append(_Line(int(turned[2]), _without_quotes(turned[1][:-1]), True, number))
        else:
            others.append(number)
    return numbered, others


def _numbers_are_ids(numbers: _Numbering, fits_plain: bool) -> bool:
    """For lines such as "0 person" and "7 up". `fits_plain` is whether the model can have a class for each line."""
    if numbers.has_units:
        return False
    if numbers.repeating_line:
        return numbers.lowest == 0 and numbers.highest < 2 * numbers.count
    if not fits_plain:
        return numbers.lowest <= 1
    if numbers.lowest > 1 or (numbers.lowest == 1 and numbers.highest > 2 * numbers.count):
        return False
    usual = numbers.names == numbers.count and (numbers.counts_up or numbers.lowest == 0)
    if usual or numbers.count >= LONG_LIST:
        return True
    raise UnclearLabelsError(
        f"has a number at the start of each line, which may be an id or a part of the name. {NUMBER_PLAINLY}"
    )


def _first_id(numbers: _Numbering, classes: int | None) -> int:
    """The id that stands for the model's class 0."""
    if classes is None and numbers.lowest == 0 and numbers.highest < MOST_LABELS:
        return 0
    if numbers.highest + 1 == classes:
        return 0
    if numbers.highest == classes and numbers.lowest == 1:
        return 1
    model = (
        "does not say how many classes it has, or which is the first" if classes is None else f"has {classes} classes"
    )
    raise UnclearLabelsError(
        f"numbers its names from {numbers.lowest} to {numbers.highest}, but the model {model}. {NUMBER_PLAINLY}"
    )
