"""Runs a program in a network namespace that has only loopback, where it can reach chosen servers of this process.

Real clients call out by themselves, for updates and telemetry. In here those calls fail. It needs Linux and `unshare`.
"""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading

_UNSHARE = ("--user", "--map-root-user", "--net")
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def is_available():
    unshare = shutil.which("unshare")
    return (
        bool(unshare) and subprocess.run([unshare, *_UNSHARE, "true"], capture_output=True, check=False).returncode == 0
    )


def run(command, *, env, cwd, servers=(), timeout=120):
    """Returns the finished process. `env` is its whole environment.

    Each of `servers` is a `socketserver.TCPServer` on 127.0.0.1, and answers at the same port inside the namespace.
    """
    ours, theirs = socket.socketpair()
    ports = ",".join(str(server.server_address[1]) for server in servers)
    launcher = [shutil.which("unshare"), *_UNSHARE, sys.executable, "-I", __file__, str(theirs.fileno()), ports]
    with (
        ours,
        theirs,
        subprocess.Popen(
            [*launcher, *map(str, command)],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        ) as process,
    ):
        theirs.close()
        try:
            listeners = [socket.socket(fileno=it) for it in socket.recv_fds(ours, 1, len(servers))[1]]
            with _accepting(dict(zip(listeners, servers, strict=False))):
                stdout, stderr = process.communicate(timeout=timeout)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


@contextlib.contextmanager
def _accepting(servers):
    """A socket stays in the namespace that it was made in, whichever process accepts its connections."""
    stopped = threading.Event()

    def accept():
        while not stopped.is_set():
            for listener in select.select(list(servers), [], [], 0.05)[0]:
                servers[listener].process_request(*listener.accept())

    thread = threading.Thread(target=accept)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        for listener in servers:
            listener.close()


def _launch(channel, ports, *command):
    """Runs inside the namespace: hands the listening sockets to the parent, and becomes the program."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",") if port]
    with socket.socket(fileno=int(channel)) as parent:
        socket.send_fds(parent, [b"."], [it.fileno() for it in listeners])
    os.execvp(command[0], command)


if __name__ == "__main__":
    _launch(*sys.argv[1:])
