"""Lends the host's read-only vectors to a class that may change or keep them.

The class gets a private mapping of the file behind the host's own. Reading it copies nothing,
writing copies the pages written, and it stays valid when the host's is gone.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import weakref
from typing import Any

import numpy

HUGE_PAGE = 2 << 20
MOVED_AT_ONCE = 8 * HUGE_PAGE
ALIGNMENT = 16  # What NumPy's own arrays have at least
MADV_POPULATE_READ = 22
MREMAP_TO_ADDRESS = 3  # MREMAP_MAYMOVE | MREMAP_FIXED
PROT_NONE = 0

libc = ctypes.CDLL(None, use_errno=True)
libc.madvise.argtypes = libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
libc.mremap.argtypes = [*[ctypes.c_size_t] * 3, ctypes.c_int, ctypes.c_size_t]
libc.mmap.argtypes = [*[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_size_t] * 2
libc.mmap.restype = libc.mremap.restype = ctypes.c_ssize_t


def address_of(mapping: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(mapping))


def find_file(address: int, size: int) -> tuple[int, int] | None:
    """An open descriptor of the file that is mapped as shared there, and the offset in it."""
    with open("/proc/self/maps", "rb") as mappings:
        for line in mappings:
            span, access, offset, _, inode = line.split()[:5]
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address and address + size <= end and access.endswith(b"s"):
                descriptor = find_descriptor(int(inode), line)
                position = int(offset, 16) + address - start
                return None if descriptor is None else (descriptor, position)
    return None


def find_descriptor(inode: int, line: bytes) -> int | None:
    for name in os.listdir(b"/proc/self/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(b"/proc/self/fd/" + name)
            if os.fstat(int(name)).st_ino == inode and line.endswith(b" " + path + b"\n"):
                return int(name)
    return None


def map_privately(address: int, size: int) -> tuple[mmap.mmap, int]:
    """A writable mapping with these bytes, and where they start in it."""
    found = find_file(address, size) if address % ALIGNMENT == 0 else None
    if not found:
        mapping = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        ctypes.memmove(address_of(mapping), address, size)
        return mapping, 0
    descriptor, offset = found
    lead = offset % mmap.PAGESIZE
    mapping = mmap.mmap(descriptor, lead + size, mmap.MAP_PRIVATE, offset=offset - lead)
    # This marks the dataset, of which the host counts only the pages that get written.
    mapping.madvise(mmap.MADV_DONTDUMP)
    # One resident view replaces the other, so the process does not seem to grow.
    libc.madvise(address - lead, lead + size, mmap.MADV_DONTNEED)
    libc.madvise(address_of(mapping), lead + size, MADV_POPULATE_READ)
    return mapping, lead


def checked(returned: int) -> int:
    if returned == -1:
        raise MemoryError(f"cannot keep the rows: {os.strerror(ctypes.get_errno())}")
    return returned


def replace_with_copy(start: int, size: int) -> None:
    """Puts ordinary memory with the same content there, on huge pages as NumPy's would be."""
    access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    room = checked(libc.mmap(0, size + HUGE_PAGE, access, kind, -1, 0))
    lead = (start - room) % HUGE_PAGE
    libc.munmap(room, lead)
    libc.munmap(room + lead + size, HUGE_PAGE - lead)
    libc.madvise(room + lead, size, mmap.MADV_HUGEPAGE)
    ctypes.memmove(room + lead, start, size)
    checked(libc.mremap(room + lead, size, size, MREMAP_TO_ADDRESS, start))


class Loan:
    def __init__(self, address: int, size: int) -> None:
        self.mapping, self.lead = map_privately(address, size)
        self.size = size

    def lend(self, dtype: Any) -> Any:
        """A flat array. It is the base of every view of it, and so lives as long as any does."""
        count = self.size // numpy.dtype(dtype).itemsize
        values = numpy.frombuffer(self.mapping, dtype, count, self.lead)
        self.lent = weakref.ref(values)
        return values

    def settle(self) -> None:
        """Makes the rows count as index if the class kept them, and takes them away if not."""
        start = address_of(self.mapping)
        end = start + len(self.mapping) + -len(self.mapping) % mmap.PAGESIZE
        if self.lent() is None:
            # A bare pointer must fault, and not read what nobody pays for.
            self.mapping.madvise(mmap.MADV_DONTNEED)
            libc.mprotect(start, end - start, PROT_NONE)
            return
        while start < end:
            stop = min(end, start - start % HUGE_PAGE + MOVED_AT_ONCE)
            replace_with_copy(start, stop - start)
            start = stop
