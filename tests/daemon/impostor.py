"""Speaks to the monitor in a helper's place. The layouts are those of daemon/wire/."""

import ctypes
import os
import socket
from ctypes import c_bool, c_char, c_int32, c_uint8, c_uint32, c_uint64

import host
from harness import PATIENCE

MONITOR_FD, PIDFD_GETFD = 3, 438
EXEC, INFO, POLICY, STATUS, LIST, CLOSE, STOP = range(7)
CANCEL, FINISHED, REFUSED, HOLD, CONCLUDED, CLOSED = range(7, 13)
CONNECTION, REFUSAL, REPORT, START, VERDICT = range(5)
BORN, LISTENING, READY, STARTED, ENDED, FAILED, NOT_PLACED, LINK, RUNNER_DIED = range(9)
# How a row about a run of uid 0 starts: its type, its count of texts, and the uid.
RUN_OF_ROOT = b"\x08\x080\0"
NAME, PATH = c_char * 64, c_char * 1024


def struct(*runs):
    """Each run is a type, and the names of the fields that have it."""
    fields = [(name, kind) for kind, names in runs for name in names.split()]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


Ask = struct(
    (c_uint32, "type detail"),
    (c_uint64, "connection ticket run timeout_ms cpu_limit_ms memory_mb compile_timeout_ms"),
    (c_uint64, "code_bytes file_count file_bytes program_bytes"),
    (c_uint8, "step follows urgent isolated has_input patch recover background all uses_system"),
    (c_uint8 * 32, "code_sha256"),
    (NAME, "language tier database format session"),
    (PATH, "workspace database_path"),
    (NAME, "checkpoint restore"),
    (PATH, "cwd"),
    (c_char * 4096, "mounts"),
    (NAME, "user"),
    (c_char * 256, "imports"),
)
# Its head, and then what a START has.
Tell = struct(
    (c_uint32, "type"),
    (c_uint64, "connection ticket"),
    (c_char * 128, "code_file"),
    (c_uint64, "memory_bytes cpus max_output max_output_lines max_stream max_value"),
    (c_bool, "wall session workspace_writable database_writable"),
    (PATH, "workspace database_path"),
)
Note = struct(
    (c_uint32, "type"),
    (c_int32, "value"),
    (c_uint64, "duration_us scratch_bytes"),
    (c_uint8, "scratch_full goes_on rolled_back"),
    (c_uint8 * 128, "denied_calls"),
    (c_char * 256, "step"),
    (c_char * 2050, "checkpoints"),
)


def socket_of(pid):
    """A copy of a helper's socket to the monitor."""
    with host.held(pid) as pidfd:
        fd = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_GETFD, pidfd, MONITOR_FD, 0)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    taken = socket.socket(fileno=fd)
    # Unlike settimeout(), this leaves the helper's own copy blocking.
    patience = bytes((c_uint64 * 2)(PATIENCE, 0))
    taken.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, patience)
    return taken


def hear(monitor):
    """The next tell, and its descriptors."""
    data, fds, _, _ = socket.recv_fds(monitor, 65536, 16)
    assert data, "the monitor hung up"
    return Tell.from_buffer_copy(data), fds


def edge_number(dice):
    bits = dice.choice((1, 8, 12, 31, 32, 44, 63, 64))
    return dice.choice((0, 2**bits - 1, 2**bits // 2, dice.getrandbits(bits)))


def noise(dice, most):
    """Bytes that may stand in a C string."""
    return dice.randbytes(dice.choice((1, 8, most))).replace(b"\0", b'"')
