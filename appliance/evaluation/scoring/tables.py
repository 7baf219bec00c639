"""Reading CSV, with errors that name the line."""

import csv
import io
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter

from appliance.errors import InputError
from appliance.evaluation.scoring.files import checked, read_text

Row = TypeVar("Row", bound=BaseModel)


def read_rows(file: Path, model: type[Row]) -> list[Row]:
    """A line names the columns, in any order. Any title above it is passed over. Empty cells count as not given."""
    text, shape = io.StringIO(read_text(file), newline="").readlines(), TypeAdapter(model)
    needed = [name for name, field in model.model_fields.items() if field.is_required()]
    above = next((index for index, line in enumerate(text) if all(name in _as_name(line) for name in needed)), 0)
    delimiter = max(",;\t", key=next(filter(str.strip, text[above:]), "").count)  # By a spreadsheet's locale.
    reader = csv.reader(text[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = [(above + reader.line_num, list(map(str.strip, cells))) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        where, remedy = f"{file}, line {above + reader.line_num},", "Save it as CSV with commas between the columns."
        raise InputError(f"{where} is not valid CSV: {error}.", remedy=remedy) from None
    if len(lines) < 2:
        raise InputError(f"{file} has no rows under its line of column names.")
    columns = list(map(_as_name, lines[0][1]))
    _check_columns(columns, model, file)
    # Where semicolons part the cells, it is because the comma is the decimal mark.
    decimals = {name for name, field in model.model_fields.items() if field.annotation is float and delimiter == ";"}
    rows = []
    for number, cells in lines[1:]:
        if any(cells[len(columns) :]):
            remedy = "Put quotes round a cell that holds a comma."
            raise InputError(f"{file}, line {number}, has more cells than there are columns.", remedy=remedy)
        pairs = zip(columns, cells, strict=False)
        given = {name: cell.replace(",", ".") if name in decimals else cell for name, cell in pairs if cell}
        rows.append(checked(shape, given, f"{file}, line {number}"))
    return rows


def _as_name(heading: str) -> str:
    return "_".join(heading.casefold().split())


def _check_columns(columns: list[str], model: type[BaseModel], file: Path) -> None:
    for name, field in model.model_fields.items():
        if columns.count(name) > 1:
            raise InputError(f"{file} has the column `{name}` twice.", remedy="Keep one.")
        if field.is_required() and name not in columns:
            remedy = "The first line must name the columns."
            raise InputError(f"{file} has no column `{name}`. It starts {','.join(columns)!r:.120}.", remedy=remedy)
