"""Results as Markdown tables, and as a chart."""
from collections.abc import Iterable, Iterator
from typing import Any

Results = dict[tuple[str, int], dict[str, Any]]  # By part and number of machines.

PHASES = "create", "roll", "delete"
MANAGERS = {"upstream": "Upstream", "unlimited": "Upstream, no rate limits", "drover": "drover", "floor": "Floor"}
FIGURES = {"wall_s": "Wall time, s", "manager_cpu_s": "Manager CPU, s", "manager_peak_rss_mib": "Peak memory, MiB",
           "writes_per_machine": "API writes per machine", "server_cpu_s": "API server and etcd CPU, s"}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"


def whole(run: dict[str, Any], figure: str) -> float:
    values: list[float] = [run[phase][figure] for phase in PHASES]
    return max(values) if "peak" in figure else sum(values)


def by_phase(run: dict[str, Any], figure: str) -> str:
    return " / ".join(number(run[phase][figure]) for phase in PHASES) if figure in run["create"] else ""


def cells(row: dict[str, float], columns: Iterable[str]) -> list[str]:
    return [number(row[column]) if column in row else "" for column in columns]


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]])


def managers_at(results: Results, machines: int, suffix: str = "") -> dict[str, Any]:
    return {part: results[part + suffix, machines] for part in MANAGERS if (part + suffix, machines) in results}


def manager_tables(runs: dict[str, Any], fleet: str) -> Iterator[str]:
    compared = [part for part in ("upstream", "unlimited") if part in runs and "drover" in runs]
    if runs:
        yield table([f"{fleet}: create / roll / delete", *(MANAGERS[part] for part in runs),
                     *(f"{MANAGERS[part]} ÷ drover" for part in compared)],
                    ([title, *(by_phase(run, figure) for run in runs.values()),
                      *(number(whole(runs[part], figure) / whole(runs["drover"], figure)) for part in compared)]
                     for figure, title in FIGURES.items()))
    if small := {part: run for part, run in runs.items() if "roll_ten" in run}:
        yield table(["Wall time, s", "Add one machine", "Roll 10 with a surge of 1", "Start"],
                    ([MANAGERS[part], *(number(run[case]["wall_s"]) for case in ("scale_by_one", "roll_ten", "start"))]
                     for part, run in small.items()))
    if "drover" in runs:
        commands = runs["drover"]["commands"]
        yield table([fleet, *commands], [["Wall time, s", *map(number, commands.values())]])


def fleets_table(machines: int, runs: dict[str, Any]) -> str:
    commands = dict.fromkeys(name for run in runs.values() for name in run["commands"])
    return table([f"{machines:,} machines, all three phases", *FIGURES.values(), *(f"{name}, s" for name in commands)],
                 ([shape, *(number(whole(run, figure)) for figure in FIGURES), *cells(run["commands"], commands)]
                  for shape, run in runs.items()))


def table_of(part: str, machines: int, result: dict[str, Any]) -> str:
    if part in ("shapes", "pools"):
        return fleets_table(machines, result)
    columns = dict.fromkeys(column for row in result.values() for column in row)
    titles = {"offline": f"{machines:,} machines on a state file, s", "planning": f"{machines:,} machines, CPU s",
              "clusters": f"{machines:,} clusters", "features": f"{machines:,} machines, with no manager",
              "workloads": f"plan with {machines:,} Nodes",
              "bystanders": f"a rollout beside the Pods of {machines:,} Nodes"}
    return table([titles.get(part, part), *columns],
                 ([case, *cells(row, columns)] for case, row in result.items()))


def tables(results: Results) -> str:
    found = [text for machines in sorted({machines for _, machines in results})
             for suffix, fleet in (("", "in one cluster"), ("_spread", f"in {machines // 2:,} clusters"))
             for text in manager_tables(managers_at(results, machines, suffix), f"{machines:,} machines {fleet}")]
    found += [table_of(*key, result) for key, result in sorted(results.items())
              if key[0].removesuffix("_spread") not in MANAGERS]
    return "\n\n".join(found)


def chart(results: Results, machines: int) -> str:
    """A panel of bars for each figure, each on its own scale."""
    colours = {"upstream": "#8c959f", "unlimited": "#afb8c1", "drover": "#0969da", "floor": "#1a7f37"}
    shapes, y = [], 28
    for figure, title in FIGURES.items():
        totals = {part: whole(run, figure) for part, run in managers_at(results, machines).items()
                  if figure in run["create"]}
        shapes.append(f'<text x="16" y="{y + 22}" font-weight="bold">{title}</text>')
        y += 30
        for part, total in totals.items():
            width = 440 * total / max(totals.values())
            shapes.append(f'<text x="190" y="{y + 12}" text-anchor="end">{MANAGERS[part]}</text>'
                          f'<rect x="198" y="{y}" width="{width:.0f}" height="15" fill="{colours[part]}"/>'
                          f'<text x="{204 + width:.0f}" y="{y + 12}">{number(total)}</text>')
            y += 19
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{y + 12}" font-family="sans-serif" '
        'font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="16" y="24" font-size="15">Creating, rolling and deleting {machines:,} machines. '
        'Less is better.</text>', *shapes, "</svg>\n"])
