"""What the host must see of one of the daemon's unprivileged processes."""

import host


def assert_spare_identity(pid):
    """Every one of its uids and gids, the saved ones too, is from the daemon's range."""
    status = host.status_of(pid)
    ids = {*status["Uid"].split(), *status["Gid"].split()}

    assert min(map(int, ids)) >= host.FIRST_ID and status["Groups"].split() == []


def assert_own_filter(pid, monitor):
    """Under a unit or in a container, everything inherits filters that prove nothing."""
    filters = [int(host.status_of(each)["Seccomp_filters"]) for each in (pid, monitor)]

    assert filters[0] > filters[1]
