"""A SAS program that reads the CSV files with their types."""

import re
from typing import Any

from survdiff.release.cells import ESCAPES, Column, as_cell

LONGEST_LABEL = 64  # in characters, of up to four bytes each: SAS takes 256 bytes

_OPENING = """\
/* Reads each synthetic copy into WORK. Use a UTF-8 session, and set the folder below.
   Factors become codes from 1 with a format, logicals 0 and 1, and durations days.
   Times that have a zone are in UTC. This program was generated, and has not been run in SAS. */
%let folder = .;
"""
_READERS = {
    "double": "input(_cell, best32.)",
    "integer": "input(_cell, best32.)",
    "duration": "input(_cell, best32.)",
    "logical": "(_cell = 'TRUE')",
    "date": "input(_cell, yymmdd10.)",
    "datetime": "input(compress(_cell, 'Z'), e8601dt26.)",
}
_FORMATS = {"date": "yymmdd10.", "datetime": "e8601dt19."}


def sas_program(tables: dict[str, Any]) -> str:
    lines = [_OPENING]
    for number, table in enumerate(tables.values(), start=1):
        columns = {f"t{number}c{j}f": column for j, column in enumerate(table["columns"], start=1)}
        for format_name, column in columns.items():
            if column.get("levels"):
                levels = [f"    {k} = {_quoted(text)}" for k, text in enumerate(column["levels"], start=1)]
                lines += ["proc format;", f"  value {format_name}", *levels, "  ;", "run;", ""]
        # No user's text stands inside a macro: the copies are read in one step, and then split.
        files = table["files"]
        name = files[0].removesuffix("-1.csv")
        lines += [
            f"data {' '.join(f'{name}{k}' for k in range(1, len(files) + 1))};",
            "  length _cell $32767 _path $1024;",
            "  drop _cell _copy;",
            f"  do _copy = 1 to {len(files)};",
            f"    _path = cats(symget('folder'), '/{name}-', _copy, '.csv');",
            "    infile copies filevar=_path end=_done dsd truncover encoding='utf-8' lrecl=1048576;",
            "    input;",
            "    do while (not _done);",
            *(f"      {line}" for each in columns.items() for line in _read_column(*each)),
            "      input;",
            *(f"      if _copy = {k} then output {name}{k};" for k in range(1, len(files) + 1)),
            "    end;",
            "  end;",
            "  stop;",
            "run;",
            "",
        ]
    return "\n".join(lines)


def _read_column(format_name: str, column: Column) -> list[str]:
    name, kind = column["portable_name"], column["type"]
    label = _quoted((column["label"] or column["name"])[:LONGEST_LABEL])
    lines = ["input _cell @;"]
    if kind == "character":
        unescaped = "substrn(_cell, 2)"
        for character, escape in reversed(ESCAPES.items()):
            unescaped = f"tranwrd({unescaped}, '{escape}', '{ord(character):02X}'x)"
        lines += [f"length {name} ${column['bytes']};", f"{name} = _cell;"]
        lines += [f"if _cell =: '27'x then {name} = {unescaped};"]
    elif kind == "factor":
        lines += [f"{name} = .;"]
        for k, level in enumerate(column["levels"], start=1):
            lines += [f"if _cell = '{as_cell(level).encode().hex()}'x then {name} = {k};"]
        lines += [f"format {name} {format_name}.;"] * bool(column["levels"])
    else:
        lines += [f"{name} = .;", f"if _cell ne '' then {name} = {_READERS[kind]};"]
        lines += [f"format {name} {_FORMATS[kind]};"] if kind in _FORMATS else []
    return [*lines, f"label {name} = {label};"]


def _quoted(text: str) -> str:
    """SAS resolves no macro between single quotes."""
    return "'" + (re.sub(r"[\x00-\x1f\x7f]", " ", text) or " ").replace("'", "''") + "'"
