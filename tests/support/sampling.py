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
    config.addinivalue_line(
        "markers", "sampled(count): runs so many cases; with no count, each value of each parameter"
    )


def pytest_terminal_summary(terminalreporter, config):
    if not config.option.all:
        terminalreporter.line(f"Sampled with SEED={config.option.seed}; ALL=1 runs every case.")


def shuffled(config, cases, name):
    """A new case leaves the order of the others as it was."""
    seed = config.option.seed
    return sorted(cases, key=lambda case: hashlib.sha256(f"{seed} {name(case)}".encode()).digest())


@pytest.fixture
def sample(pytestconfig):
    """`sample(cases, count)`, for cases that only the running test knows."""

    def draw(cases, count):
        return cases if pytestconfig.option.all else shuffled(pytestconfig, cases, str)[:count]

    return draw


def with_a_new_value(cases):
    seen = set()
    for case in cases:
        values = {(name, repr(value)) for name, value in case.callspec.params.items()}
        if values - seen:
            yield case
        seen |= values


def chosen(config, cases):
    cases = shuffled(config, cases, lambda case: case.nodeid)
    marker = cases[0].get_closest_marker("sampled")
    if cases[0].nodeid.startswith(tuple(config.option.one_case)):
        return cases[:1]
    if not marker:
        return cases
    return cases[: marker.args[0]] if marker.args else with_a_new_value(cases)


# Last, so that the sample is of what -k has left.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.option.all:
        return
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    kept = {case for cases in tests.values() for case in chosen(config, cases)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
