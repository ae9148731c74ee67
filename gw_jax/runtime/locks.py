"""Keeping two commands from writing the same thing."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path

import filelock

from gw_jax.errors import InputError

LEASE_SECONDS = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def locked(lock: Path, guarded: Path) -> AbstractContextManager:
    """Take the lock on `guarded`, which even a process that is killed gives up."""
    try:
        return _acquire(lock)
    except filelock.Timeout:
        raise InputError(f"{guarded}: another run is using it") from None
    except OSError as error:
        raise InputError(f"{guarded}: cannot be written ({error.strerror})") from None


def _acquire(lock: Path) -> AbstractContextManager:
    try:
        return filelock.FileLock(lock, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    # A plain marker would outlive a killed job, and block it once it is requeued on another node.
    lease = filelock.SoftFileLease(f"{lock}.lease", lease_duration=LEASE_SECONDS)
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)
