"""The lines that a row of the benchmark yields, and the tables that they make."""

TARGETS = "Targets"


def figures(title, cells):
    """A line of the table with this title. `cells` maps each column's heading to its value."""
    return title, cells


def target(measure, value, at_most=None, at_least=None):
    """A line of the table of targets. A `value` of None was not measured."""
    if value is None:
        met = "not measured"
    else:
        met = "yes" if (value <= at_most if at_least is None else value >= at_least) else "NO"
    bound = f"at most {at_most}" if at_least is None else f"at least {at_least}"
    return TARGETS, {"Measure": measure, "Result": value, "Target": bound, "Met": met}


def text(value):
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"
    return "" if value is None else str(value)


def show(lines):
    tables = {}
    for title, cells in lines:
        tables.setdefault(title, []).append(cells)
    for title in sorted(tables, key=lambda title: title == TARGETS):
        headings = list(dict.fromkeys(heading for cells in tables[title] for heading in cells))
        body = [[text(cells.get(heading)) for heading in headings] for cells in tables[title]]
        widths = [max(3, *map(len, column)) for column in zip(headings, *body)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        print(f"\n{title}\n")
        for first, *rest in (headings, rule, *body):
            print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
