"""A comparison of runs as Markdown, LaTeX and CSV."""

import re
import textwrap
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from voice_disorder.evaluation.metrics.scope import column
from voice_disorder.storage import write_table, write_text

TABLE_FILES = ("table.md", "table.csv", "table.tex")
METRICS = {
    "auc": "AUC",
    "macro_f1": "Macro F1",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "pearson": "r",
    "concordance": "Concordance",
    "rmse": "RMSE",
}
BASELINES = {
    "baseline_age": "Age baseline",
    "baseline_age_and_sex": "Age and sex",
    "baseline_recordings_present": "Presence",
}
LATEX_HEADINGS = {
    "Sessions": ["n"],
    "Accuracy": ["Acc."],
    "Balanced accuracy": ["Bal.", "acc."],
    "Sensitivity": ["Sens."],
    "Specificity": ["Spec."],
    "Concordance": ["CCC"],
    "Age baseline": ["Age", "baseline"],
    "Age and sex": ["Age", "and sex"],
}
NAME_WIDTH = 20
NONE, NO_TEST = "–", "†"
MARKDOWN_SPECIALS = re.compile(r"[\\`*_|<>\[\]~&$]")
MATH_SIGNS = {"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "Δ": "Delta", "α": "alpha"}
MATH_SIGNS |= {"β": "beta", "γ": "gamma", "λ": "lambda", "μ": "mu", "σ": "sigma", "τ": "tau"}
LATEX_TEXT = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # In braces, or they would be options of the line break or rule before them.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "−": "$-$",
        # pdfLaTeX stops at these, which are usual in a run's name.
        **{sign: rf"$\{name}$" for sign, name in MATH_SIGNS.items()},
        "–": "--",
        NO_TEST: r"\dag{}",
    }
)

Cell = list[str]  # a figure, then its interval and what it is set against


def write_comparison(comparison: pd.DataFrame, output: str | Path) -> None:
    """Write table.md, table.csv and table.tex, replacing any that are there.

    Args:
        comparison: What `compare_runs` gives.
        output: The folder for the three files.

    Example:
        >>> write_comparison(compare_runs(["runs/frozen", "runs/lora"]), "tables")
    """
    markdown, csv, latex = (Path(output).expanduser() / name for name in TABLE_FILES)
    write_text(markdown, as_markdown(comparison))
    write_table(csv, comparison)
    write_text(latex, as_latex(comparison))


def as_markdown(comparison: pd.DataFrame) -> str:
    escaped = partial(MARKDOWN_SPECIALS.sub, r"\\\g<0>")
    lines = [[escaped(" ".join(cell)) for cell in line] for line in _cells(comparison, {})]
    lines.insert(1, ["---"] * len(lines[0]))
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{table}\n{escaped(_legend(comparison))}\n"


def as_latex(comparison: pd.DataFrame) -> str:
    """A `tabular` for `\\input`, shrunk if it is wider than the line. The legend is a comment."""
    # Long names would shrink the figures, so they are wrapped, and referred to by number.
    numbers = {name: f"({place})" for place, name in enumerate(comparison["run"], 1)}
    headings, *body = _cells(comparison, numbers)
    head = [_stacked(LATEX_HEADINGS.get(title, [title]), "b") for [title] in headings]
    rows = []
    for number, ([name], *cells) in zip(numbers.values(), body, strict=True):
        title = f"{number} {name}" if comparison["against"].notna().any() else name
        rows.append([_stacked(textwrap.wrap(title, NAME_WIDTH) or [""], "t", align="l")])
        rows[-1] += [_stacked(cell, "t", below=r"\scriptsize ") for cell in cells]
    first, *others = (" & ".join(cells) + r" \\" for cells in (head, *rows))
    lines = [
        f"% {_legend(comparison)}",
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\setlength{\tabcolsep}{3pt}%",
        rf"\begin{{tabular}}{{l{'c' * (len(head) - 1)}}}",
        *(r"\toprule", first, r"\midrule", " \\addlinespace\n".join(others), r"\bottomrule"),
        r"\end{tabular}}",
    ]
    return "\n".join(lines) + "\n"


def _stacked(cell: Cell, edge: str, align: str = "c", below: str = "") -> str:
    """A line for each part, since side by side they make a table twice as wide as a page."""
    text = rf" \\ {below}".join(part.translate(LATEX_TEXT) for part in cell)
    stack = rf"\begin{{tabular}}[{edge}]{{@{{}}{align}@{{}}}}{text}\end{{tabular}}"
    return stack if len(cell) > 1 else text


def _cells(comparison: pd.DataFrame, aliases: Mapping[str, str]) -> list[list[Cell]]:
    """The heading and the rows, as plain text. A change names a row by its alias, if any."""
    rows = {row["run"]: row.dropna().to_dict() for _, row in comparison.iterrows()}
    headings = {key: title for key, title in (METRICS | BASELINES).items() if key in comparison}
    has_changes = comparison["against"].notna().any()
    titles = ["Row", "Sessions", *headings.values(), *["Change"] * bool(has_changes)]
    lines = [[[title] for title in titles]]
    for name, row in rows.items():
        line = [[name if row["held_out"] else f"{name} {NO_TEST}"], [str(row["sessions"])]]
        line += [_figure(row, key) for key in headings]
        line += [_change(row, rows, aliases)] if has_changes else []
        lines.append([[" ".join(part.split()) for part in cell] for cell in line])
    return lines


def _figure(row: Mapping[str, Any], key: str) -> Cell:
    if key not in row:
        return [NONE]
    return _with_interval(row, key, row[key]) if key == row["main_metric"] else [_number(row[key])]


def _change(
    row: Mapping[str, Any], rows: Mapping[str, Mapping[str, Any]], aliases: Mapping[str, str]
) -> Cell:
    if "against" not in row:
        return [NONE]
    other = aliases.get(row["against"], row["against"])
    if "change" not in row:
        return ["not comparable", f"with {other}"]
    # Of the rounded figures, so that a reader who subtracts them finds the same.
    metric = row["main_metric"]
    change = round(row[metric], 3) - round(rows[row["against"]][metric], 3)
    return [*_with_interval(row, "change", change, sign="+"), f"against {other}"]


def _with_interval(row: Mapping[str, Any], key: str, value: float, sign: str = "") -> Cell:
    low, high = (_number(row[f"{key}_{end}"], sign) for end in ("low", "high"))
    return [_number(value, sign), f"({low} to {high})"]


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign}z.3f}".replace("-", "−")


def _legend(comparison: pd.DataFrame) -> str:
    main = " or ".join(METRICS[key] for key in comparison["main_metric"].unique())
    legend = (
        "Rows of one target are measured on the sessions that all of them scored, pooled over "
        f"folds. Baselines and changes are in the figure that has an interval ({main}). Intervals "
        "are 95%, from a bootstrap over speakers that is paired for a change. A baseline hears no "
        "voice. It is cross-validated on these sessions or, where that is stronger, fitted on a "
        "study's own training split. Presence knows only which recordings exist."
    )
    if column(comparison, "baseline_recordings_present").isna().any():
        legend += " A row without baselines has too few speakers to be judged."
    if "positive_class" in comparison:
        classes = " or ".join(comparison["positive_class"].dropna().unique())
        legend += f" Of two classes, sensitivity is that for {' '.join(classes.split())}."
    if not comparison["held_out"].all():
        legend += f" {NO_TEST} The model may have been trained on these speakers: this is no test."
    return legend
