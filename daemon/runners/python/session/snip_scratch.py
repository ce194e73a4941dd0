"""Copies a session's scratch files into its memory, and puts them back in place. Runs confined.

A fork inherits the copies, so they last as long as a process that could go back to them.
"""

import errno
import fcntl
import os
import stat
import time

import snip_runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Iterator

    from snip_descriptors import OpenFile

# /tmp and the like, by their names on the one mount. No workspace shows beneath these.
ROOTS = {
    "/snip/files": "/snip/files", "/snip/home": "/snip/home", "/snip/tmp": "/tmp",
    "/snip/var-tmp": "/var/tmp", "/snip/shm": "/dev/shm", "/snip/mnt": "/mnt",
}  # fmt: skip
DEVICE = os.stat("/snip").st_dev
CHUNK = 1 << 18
# So much is copied without asking whether there is room.
TRIFLE = 1 << 20
CLOCK_REALTIME_COARSE = 5
LONGEST_TICK_NS = 20_000_000


def usual_name(path: str) -> str:
    root = "/".join(path.split("/")[:3])
    return ROOTS.get(root, root) + path[len(root):]


def own_name(sent: str) -> str:
    """Of a name in a request's `files`."""
    for root, usual in ROOTS.items():
        if sent.startswith(f"{usual}/"):
            return root + sent[len(usual):]
    return os.path.join("/snip/files", sent)


def stamp(status: os.stat_result) -> "tuple[int, ...]":
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_atime_ns


def grant(path: str, status: os.stat_result, rights: int) -> bool:
    """True if the owner lacked some of them."""
    if status.st_mode & rights == rights:
        return False
    os.chmod(path, status.st_mode & 0o1777 | rights)
    return True


def walk(rights: int, opened_up: "list[tuple[str, int]]") -> "dict[str, os.stat_result]":
    """Parents come first. Notes the modes of the directories that had to be given `rights`."""
    found = {}
    pending = list(ROOTS)
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            if status.st_dev != DEVICE:
                continue
            found[path] = status
            if stat.S_ISDIR(status.st_mode):
                if grant(path, status, rights):
                    opened_up.append((path, status.st_mode & 0o1777))
                pending += [f"{path}/{name}" for name in os.listdir(path)]
        except FileNotFoundError:
            pass  # Something that runs in the background has removed it.
    return found


def mapped_inodes() -> "set[int]":
    """A write to a shared mapping changes no time stamp."""
    maps = snip_runner.read_file("/proc/self/maps")
    return {int(rest.split(None, 3)[2]) for rest in maps.split(b" rw-s ")[1:]}


def read_chunks(fd: int, size: int, may_seek: bool = True) -> "Iterator[tuple[int, bytes]]":
    """Leaves out holes and zeros."""
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(fd, offset, os.SEEK_DATA) // CHUNK * CHUNK if may_seek else offset
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        chunk = os.pread(fd, max(min(CHUNK, size - offset), 0), offset)
        if any(chunk[:64]) or chunk != bytes(len(chunk)):
            yield offset, chunk
        offset += CHUNK


def read_path(path: str, status: os.stat_result) -> "Iterator[tuple[int, bytes]]":
    was_closed = grant(path, status, stat.S_IRUSR)
    fd = os.open(path, os.O_RDONLY | os.O_NOATIME | os.O_NONBLOCK)
    try:
        if was_closed:
            os.chmod(fd, status.st_mode & 0o1777)
        yield from read_chunks(fd, status.st_size)
    finally:
        os.close(fd)


def read_locked(
    path: str, status: os.stat_result, holders: "list[OpenFile]"
) -> "Iterator[tuple[int, bytes]]":
    """Closing another descriptor of a file would drop the record locks that this process has."""
    for file in holders:
        if file.flags & os.O_ACCMODE != os.O_WRONLY:
            fcntl.fcntl(file.fd, fcntl.F_SETFL, file.flags | os.O_NOATIME)
            try:
                yield from read_chunks(file.fd, status.st_size, may_seek=False)
            finally:
                fcntl.fcntl(file.fd, fcntl.F_SETFL, file.flags)
            return
    try:
        yield from read_path(path, status)
    finally:
        for file in holders:
            file.lock_again()


class Entry:
    def __init__(self, status: os.stat_result) -> None:
        self.status = status
        self.target = ""
        # By offset. None for a file that there was no room to copy.
        self.chunks: "dict[int, bytes] | None" = None
        self.size = 0
        # Whether any later change must show in the stamp.
        self.is_settled = False

    def settle(self, path: str) -> None:
        """Mapping a file moves only its access time, and only while that is not the latest."""
        if self.status.st_atime_ns > self.status.st_ctime_ns:
            os.chmod(path, self.status.st_mode & 0o1777)
            self.status = os.stat(path)
        latest = max(self.status.st_ctime_ns, self.status.st_atime_ns)
        # The clock of files ticks slowly. A small file is sooner compared again than waited for.
        while (ahead := latest - time.clock_gettime_ns(CLOCK_REALTIME_COARSE)) >= 0:
            if self.status.st_size < TRIFLE or ahead > LONGEST_TICK_NS:
                return
            time.sleep(0.001)
        self.is_settled = True

    def is_intact(self, path: str, status: os.stat_result) -> bool:
        if self.chunks is None or status.st_size != self.status.st_size:
            return False
        count = 0
        for count, (offset, chunk) in enumerate(read_path(path, status), 1):
            if self.chunks.get(offset) != chunk:
                return False
        return count == len(self.chunks)


class Snapshot:
    def __init__(self) -> None:
        self.entries: "dict[str, Entry]" = {}
        # Files that are open and have no name, by their paths in /proc.
        self.nameless: "dict[str, Entry]" = {}
        self.by_inode: "dict[tuple[int, int], Entry]" = {}
        self.copied = 0
        self.room: "int | None" = None

    def size(self) -> int:
        return sum(entry.size for entry in self.by_inode.values())

    def left_out(self) -> "list[str]":
        return [
            usual_name(path)
            for path, entry in {**self.entries, **self.nameless}.items()
            if stat.S_ISREG(entry.status.st_mode) and entry.chunks is None
        ]

    def misses_shared_memory(self) -> bool:
        """True if this process shares memory that is no file, or one that it has closed."""
        known = {inode for _, inode in self.by_inode}
        lines = snip_runner.read_file("/proc/self/maps").splitlines()
        maps = (line.split() for line in lines if line.endswith(b" (deleted)"))
        return any(words[1] == b"rw-s" and int(words[4]) not in known for words in maps)

    def take(
        self, earlier: "Snapshot", files: "list[OpenFile]", find_room: "Callable[[], int]"
    ) -> None:
        """Shares with `earlier` all that has not changed. `find_room` bounds the rest."""
        mapped: "set[int] | None" = None

        def has_room(size: int) -> bool:
            if self.copied + size <= TRIFLE:
                return True
            self.room = find_room() if self.room is None else self.room
            return self.copied + size <= self.room

        def copy(path: str, status: os.stat_result, old: "Entry | None") -> Entry:
            entry, chunks, before = Entry(status), {}, self.copied
            known = old and old.chunks or {}
            entry.settle(path)
            if not has_room(min(status.st_size, status.st_blocks * 512) - (old.size if old else 0)):
                return entry
            holders = [f for f in files if f.locks and os.path.samestat(f.status, status)]
            status = entry.status
            source = read_locked(path, status, holders) if holders else read_path(path, status)
            for offset, chunk in source:
                if known.get(offset) == chunk:
                    chunk = known[offset]
                elif has_room(len(chunk)):
                    self.copied += len(chunk)
                else:
                    self.copied = before
                    return entry
                chunks[offset] = chunk
            entry.chunks, entry.size = chunks, sum(map(len, chunks.values()))
            return entry

        def note_file(path: str, status: os.stat_result) -> Entry:
            nonlocal mapped
            key = status.st_dev, status.st_ino
            if key not in self.by_inode:
                mapped = mapped_inodes() if mapped is None else mapped
                old = earlier.by_inode.get(key) or earlier.entries.get(path)
                is_known = old and old.is_settled and old.chunks is not None
                if not (old and is_known and stamp(old.status) == stamp(status)):
                    old = copy(path, status, old)
                old.is_settled &= status.st_ino not in mapped
                self.by_inode[key] = old
            return self.by_inode[key]

        opened_up: "list[tuple[str, int]]" = []
        try:
            for path, status in walk(stat.S_IRUSR | stat.S_IXUSR, opened_up).items():
                try:
                    is_file = stat.S_ISREG(status.st_mode)
                    entry = note_file(path, status) if is_file else Entry(status)
                    if stat.S_ISLNK(status.st_mode):
                        entry.target = os.readlink(path)
                    self.entries[path] = entry
                except FileNotFoundError:
                    pass
        finally:
            for path, mode in reversed(opened_up):
                os.chmod(path, mode)
        for file in files:
            in_memory = file.status.st_dev == DEVICE or file.path.startswith("/memfd:")
            if in_memory and stat.S_ISREG(file.status.st_mode) and not file.status.st_nlink:
                self.nameless[file.link] = note_file(file.link, file.status)


class Restoration:
    """Puts a snapshot back. Files keep their inodes, since they may be open or mapped."""

    def __init__(self, snapshot: Snapshot, sent: "list[str]") -> None:
        """The files in `sent` stay as they are."""
        self.present = walk(stat.S_IRWXU, [])
        self.wanted = dict(snapshot.entries)
        self.nameless = snapshot.nameless
        self.sent = set(map(own_name, sent)) & set(self.present)
        # For each of the snapshot's inodes, a path that has it now.
        self.places: "dict[int, str]" = {}
        self.made_anew: "dict[int, str]" = {}
        self.emptied: "dict[str, Entry]" = {}
        self.failed: "dict[str, str]" = {}
        for path in self.sent:
            self.make_way(path)

    def make_way(self, path: str) -> None:
        if self.wants_directory(path):
            self.wanted = {p: e for p, e in self.wanted.items() if not p.startswith(f"{path}/")}
        self.wanted.pop(path, None)
        while not self.wants_directory(path := os.path.dirname(path)):
            self.wanted[path] = Entry(self.present[path])

    def wants_directory(self, path: str) -> bool:
        return path in self.wanted and stat.S_ISDIR(self.wanted[path].status.st_mode)

    def run(self) -> None:
        """All that frees space comes before all that takes some."""
        self.inodes = {entry.status.st_ino for entry in self.wanted.values()}
        self.aside: "list[str]" = []
        for path, status in reversed(self.present.items()):
            if path not in self.sent:
                self.attempt(self.clear, path, status)
        for path, entry in self.wanted.items():
            self.attempt(self.place, path, entry)
        for path in self.aside:
            self.attempt(os.unlink, path)
        files = {self.places.get(e.status.st_ino, p): e for p, e in self.wanted.items()}
        for path, entry in {**files, **self.nameless}.items():
            if stat.S_ISREG(entry.status.st_mode):
                self.attempt(self.empty_if_changed, path, entry)
        for path, entry in self.emptied.items():
            self.attempt(self.fill, path, entry)
        for path, entry in reversed(self.wanted.items()):
            self.attempt(self.label, path, entry.status)

    def attempt(self, step: "Callable[..., None]", path: str, *args: object) -> None:
        try:
            step(path, *args)
        except OSError as error:
            self.failed.setdefault(usual_name(path), error.strerror or "")

    def clear(self, path: str, status: os.stat_result) -> None:
        inode = status.st_ino
        if stat.S_ISDIR(status.st_mode):
            if not self.wants_directory(path):
                os.rmdir(path)
        elif path in self.wanted and self.wanted[path].status.st_ino == inode:
            self.places[inode] = path
        elif inode in self.inodes and inode not in self.places:
            self.places[inode] = f"/snip/code/.aside-{inode}"
            os.rename(path, self.places[inode])
            self.aside.append(self.places[inode])
        else:
            os.unlink(path)

    def place(self, path: str, entry: Entry) -> None:
        mode, inode = entry.status.st_mode, entry.status.st_ino
        if stat.S_ISDIR(mode):
            if not os.path.isdir(path):
                os.mkdir(path)
                os.chmod(path, stat.S_IRWXU)
            if os.lstat(path).st_ino != inode:
                self.made_anew[inode] = path
            return
        if os.path.lexists(path):
            pass
        elif inode in self.places:
            os.link(self.places[inode], path, follow_symlinks=False)
        elif stat.S_ISLNK(mode):
            os.symlink(entry.target, path)
        elif stat.S_ISREG(mode) and entry.chunks is None:
            raise OSError(errno.ENOMEM, "there was no memory for a copy")
        else:
            os.mknod(path, stat.S_IFMT(mode) | 0o600)
            self.made_anew[inode] = path
        self.places[inode] = path

    def empty_if_changed(self, path: str, entry: Entry) -> None:
        now, then = os.stat(path), entry.status
        if entry.chunks is None:
            if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
                raise OSError(errno.ENOMEM, "there was no memory for a copy")
        elif not entry.is_intact(path, now):
            grant(path, now, stat.S_IWUSR)
            os.truncate(path, 0)
            self.emptied[path] = entry

    def fill(self, path: str, entry: Entry) -> None:
        with open(path, "wb") as file:
            file.truncate(entry.status.st_size)
            for offset, chunk in (entry.chunks or {}).items():
                file.seek(offset)
                file.write(chunk)

    def label(self, path: str, then: os.stat_result) -> None:
        now = os.lstat(path)
        if now.st_uid != os.geteuid() or usual_name(path) in self.failed:
            return
        if now.st_mode != then.st_mode:
            os.chmod(path, then.st_mode & 0o1777)
        if now.st_mtime_ns != then.st_mtime_ns:
            os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns), follow_symlinks=False)
