"""On PYTHONPATH, it takes from a process and its children what Python lacks on Windows.

Only toolwear's code goes without, since its libraries ask `sys.platform` and then rightly use these.
"""

import builtins
import os
import signal
import sys
from types import ModuleType

MODULES = {"fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "syslog", "posix"}
WINDOWS_SIGNALS = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM", "SIG_DFL", "SIG_IGN"}
LACKING = {
    signal: {name for name in dir(signal) if name.startswith(("SIG", "ITIMER", "sig", "pthread"))}
    - {"signal", *WINDOWS_SIGNALS}
    | {"setitimer", "getitimer", "alarm", "pause"},
    os: {name for name in dir(os) if name.startswith(("sched_", "posix_", "fork", "getpg", "setpg"))}
    | {"killpg", "setsid", "getuid", "geteuid", "getgid", "sysconf", "statvfs", "uname", "nice", "chown", "mkfifo"}
    | {"pread", "pwrite", "fdatasync", "sync", "register_at_fork", "getloadavg", "O_DIRECTORY", "O_NOFOLLOW"},
}


def is_ours(frame):
    spec = frame.f_globals.get("__spec__")
    return bool(spec) and spec.name.startswith("toolwear_")


class Lacking(ModuleType):
    def __getattribute__(self, name):
        if name in LACKING[self] and is_ours(sys._getframe(1)):
            raise AttributeError(f"Windows has no {name}")
        return super().__getattribute__(name)


def importing(name, *arguments, real=builtins.__import__, **options):
    if name in MODULES and is_ours(sys._getframe(1)):
        raise ModuleNotFoundError(f"Windows has no {name}", name=name)
    return real(name, *arguments, **options)


def renaming(source, target, real=os.rename, **options):
    if os.path.lexists(target):
        raise FileExistsError(f"Windows renames nothing over {target}")
    return real(source, target, **options)


os.__class__ = signal.__class__ = Lacking
builtins.__import__, os.rename = importing, renaming
