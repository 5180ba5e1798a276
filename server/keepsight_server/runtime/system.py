"""What the operating system gives a process: memory and open files."""

import ctypes
import mmap
import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_SPARE_FILES = 28  # for the store, the relay, and the connections that have to be told "no"
_MAX_FILES = 1 << 20
_MADV_PAGEOUT = 21  # unlike MADV_DONTNEED, it never discards a page that has been written


def usable_memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the lowest limit of this process's control groups."""
    limits = [psutil.virtual_memory().total]
    for file in _memory_limit_files(root):
        with suppress(OSError, ValueError):  # the file is missing, or says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _memory_limit_files(root: Path) -> list[Path]:
    membership = root / "proc/self/cgroup"
    files = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:  # version 2
                files.append(root / "sys/fs/cgroup" / each / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(root / "sys/fs/cgroup/memory" / each / "memory.limit_in_bytes")
    return files


def return_free_memory() -> None:
    """glibc keeps freed memory for the process, where it still counts against a container."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def unload_library(name: str) -> None:
    """Gives up the pages of a library that has done its work. They are read again if need be."""
    if sys.platform != "linux":
        return
    advise = ctypes.CDLL(None).madvise
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, *_ = line.split()
        if name.encode() in line.rpartition(b"/")[2]:
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            pages = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            advise(*pages, _MADV_PAGEOUT)
            # That skips pages that other workers use too, so none of them would ever be the last.
            if permissions == b"r-xp":
                advise(*pages, mmap.MADV_DONTNEED)


if sys.platform == "win32":

    def raise_open_file_limit() -> None:
        """Windows has no such limit."""

    def is_short_of_files() -> bool:
        return False

else:
    import resource

    def raise_open_file_limit() -> None:
        """Each connection is an open file, and the usual soft limit is only 1,024."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MAX_FILES if hard == resource.RLIM_INFINITY else hard
        while wanted > soft:
            with suppress(ValueError, OSError):  # macOS allows less than its hard limit says
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return
            wanted //= 2

    def is_short_of_files() -> bool:
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        try:
            return psutil.Process().num_fds() + _SPARE_FILES > limit
        except OSError:  # counting them takes one too
            return True
