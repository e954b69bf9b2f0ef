"""An evaluation's figures as the terminal and the report show them."""

import pandas as pd

_CLEAR_DIFFERENCE = 0.05


def percent(share: float) -> str:
    """Return a share in whole percent, where 0% and 100% are never the result of rounding."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def formatted(value: float, form: str) -> str:
    return percent(value) if form == ".0%" else format(value, form)


def sensors_in_words(error: float, blind: float) -> str:
    """Return what the sensors do to an error, given that with no sensor."""
    if blind and abs(error / blind - 1) > _CLEAR_DIFFERENCE:
        return f"the sensors {'cut' if error < blind else 'raise'} the error by {abs(error / blind - 1):.0%}"
    return "the sensors add little here"


def figure_table(metrics: dict[str, float], rows: dict[str, str], columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """A metric is named by a key of `rows` and then one of `columns`, which gives its title and its format."""
    cells = {
        title: {name: formatted(metrics[row + key], form) for row, name in rows.items() if row + key in metrics}
        for key, (title, form) in columns.items()
    }
    return pd.DataFrame({title: column for title, column in cells.items() if column}).fillna("–")
