"""Notes what the interpreter has open, and mends that after going back. Runs confined."""

import errno
import fcntl
import os
import stat
from _struct import pack  # type: ignore[import]

import snip_runner

LOCK_TYPES = {b"READ": fcntl.F_RDLCK, b"WRITE": fcntl.F_WRLCK}
F_OFD_SETLK = 37
# All that SQLite holds of NAME-shm between two transactions.
IDLE_LOCK = [b"READ", b"128", b"128"]


class OpenFile:
    def __init__(self, fd: int, status: os.stat_result) -> None:
        self.fd, self.status = fd, status
        self.link = f"/proc/self/fd/{fd}"
        self.path = os.readlink(self.link)
        info = snip_runner.read_file(f"/proc/self/fdinfo/{fd}")
        lines = [line.split() for line in info.split(b"\n")]
        self.offset, self.flags = int(lines[0][1]), int(lines[1][1], 8)
        self.locks = [line[2:] for line in lines if line[:1] == [b"lock:"]]

    def is_open(self) -> bool:
        """A handler for after a fork may close it, as matplotlib's does its fonts."""
        try:
            return os.path.samestat(os.fstat(self.fd), self.status)
        except OSError:
            return False

    def seek(self) -> None:
        if not self.flags & os.O_PATH:
            os.lseek(self.fd, self.offset, os.SEEK_SET)

    def replace(self, path: str, flags: int) -> None:
        fd = os.open(path, flags)
        os.dup2(fd, self.fd, os.get_inheritable(self.fd))
        os.close(fd)

    def lock_again(self) -> bool:
        """A fork inherits no record lock, and a file that is opened anew has none of any kind."""
        try:
            for kind, _, mode, _, _, first, last in self.locks:
                if kind == b"FLOCK":
                    how = fcntl.LOCK_SH if mode == b"READ" else fcntl.LOCK_EX
                    fcntl.flock(self.fd, how | fcntl.LOCK_NB)
                elif kind in (b"POSIX", b"OFDLCK"):
                    size = 0 if last == b"EOF" else int(last) + 1 - int(first)
                    lock = pack("hhqqi4x", LOCK_TYPES[mode], os.SEEK_SET, int(first), size, 0)
                    fcntl.fcntl(self.fd, fcntl.F_SETLK if kind == b"POSIX" else F_OFD_SETLK, lock)
        except OSError:
            return False
        return True

    def has_changed(self) -> bool:
        now, then = os.fstat(self.fd), self.status
        return (now.st_ctime_ns, now.st_size) != (then.st_ctime_ns, then.st_size)


def is_idle_database(group: "list[OpenFile]") -> bool:
    """SQLite in WAL mode always holds locks, but looks for changes as a transaction begins."""
    indexes = [file for file in group if file.path.endswith("-shm")]
    locks = [[lock[2], *lock[5:]] for file in indexes for lock in file.locks]
    return locks == [IDLE_LOCK] and all(os.fstat(file.fd).st_nlink for file in group)


class Descriptors:
    def __init__(self, outputs: "set[int]") -> None:
        """`outputs` are the inodes of the session's own pipes, which every copy may share."""
        self.files: "list[OpenFile]" = []
        # Pipes, sockets and terminals. A copy has a socket that has hung up in their place.
        self.streams: "list[int]" = []
        for fd in map(int, os.listdir("/proc/self/fd")):
            try:
                if fd > snip_runner.JOB_FD:
                    self.add(fd, os.fstat(fd), outputs)
            except OSError as error:
                if error.errno not in (errno.EBADF, errno.ENOENT):
                    raise

    def add(self, fd: int, status: os.stat_result, outputs: "set[int]") -> None:
        kind = stat.S_IFMT(status.st_mode)
        if kind in (stat.S_IFREG, stat.S_IFDIR):
            file = OpenFile(fd, status)
            if file.path.startswith("/"):
                self.files.append(file)
        elif kind in (stat.S_IFIFO, stat.S_IFSOCK) or os.isatty(fd):
            if status.st_ino not in outputs:
                self.streams.append(fd)

    def numbers(self) -> "list[int]":
        return [file.fd for file in self.files] + self.streams

    def mend(self, scratch_device: int, made_anew: "dict[int, str]") -> "list[str]":
        """Returns what the caller should know. `made_anew` has a path for each lost inode."""
        notes = []
        self.files = [file for file in self.files if file.is_open()]
        for file in self.files:
            status = file.status
            if status.st_dev == scratch_device and status.st_ino in made_anew:
                file.replace(made_anew[status.st_ino], file.flags & ~os.O_TMPFILE)
                notes.append(f"{file.path!r} had been deleted: connect to it or map it again.")
            file.seek()
        # Only now, as closing any descriptor of a file drops its record locks.
        for file in self.files:
            if not file.locks:
                continue
            # A database has companions, such as NAME-wal. Writing to them from a memory that is
            # out of date would corrupt it.
            group = [other for other in self.files if f"{other.path}-".startswith(f"{file.path}-")]
            is_real = file.status.st_dev != scratch_device and file.status.st_nlink
            is_stale = is_real and any(other.has_changed() for other in group)
            if (is_stale and not is_idle_database(group)) or not file.lock_again():
                for other in group:
                    other.replace("/dev/null", os.O_PATH)
                    other.locks = []
                notes.append(f"{file.path!r} changed under its lock: close it, and open it again.")
        return notes
