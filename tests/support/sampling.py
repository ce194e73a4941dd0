"""A pytest plugin that runs a seeded part of what is exhaustive, or with --all the whole of it."""

import collections
import hashlib

import pytest


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="picks the samples")
    parser.addoption("--all", action="store_true", help="take no samples: run every case")
    parser.addoption(
        "--one-case",
        action="append",
        default=[],
        metavar="PREFIX",
        help="run one case of each test whose path starts so",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "sampled(count): only so many cases run, except with --all")


def pytest_terminal_summary(terminalreporter, config):
    if not config.option.all:
        terminalreporter.line(f"Sampled with SEED={config.option.seed}; ALL=1 runs every case.")


def draw(config, cases, count, name=str):
    """`count` of the cases, in their order. Adding a case displaces one at most."""
    if config.option.all:
        return list(cases)

    def lot(case):
        return hashlib.sha256(f"{config.option.seed} {name(case)}".encode()).digest()

    drawn = set(map(name, sorted(cases, key=lot)[:count]))
    return [case for case in cases if name(case) in drawn]


@pytest.fixture
def sample(pytestconfig):
    """`sample(cases, count)`, for cases that only the running test knows."""
    return lambda cases, count: draw(pytestconfig, cases, count)


def cases_wanted(config, item):
    if item.nodeid.startswith(tuple(config.option.one_case)):
        return 1
    marker = item.get_closest_marker("sampled")
    return marker.args[0] if marker else None


# Last, so that the sample is of what -k has left.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    kept = set()
    for cases in tests.values():
        kept.update(draw(config, cases, cases_wanted(config, cases[0]), lambda item: item.nodeid))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
