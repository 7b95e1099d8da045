"""`server.py DESCRIPTOR CLIENT...`: import lorebus, then fork for each client until stdin ends."""

import atexit
import gc
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from importlib import import_module

# The first run when they are imported. The others load large libraries that few tests need.
LEFT_OUT = ("__main__", ".llm.", ".console.", ".monitoring")
# Python reads these as it starts, so a program that is given other values needs a new interpreter.
READ_AT_START = (b"PYTHON", b"LANG", b"LC_", b"TZ")
# A command that hangs must not outlive the tests. A node forks again, which cancels the alarm.
MAX_SECONDS = 300


def preload():
    gc.disable()
    for package in map(import_module, ("lorebus", "lorebus_services")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not any(part in module.name for part in LEFT_OUT):
                import_module(module.name)
    gc.freeze()
    gc.enable()


def serve(listener):
    """Return a client's connection, in a fork of its own."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    with listener:
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            client, _ = listener.accept()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return client
            client.close()
    os._exit(0)


def run(client):
    """Fork once more, so that one process can tell the client how the other has ended."""
    with client, client.makefile("rb") as request:
        descriptors = socket.recv_fds(client, 1, 4)[1]
        program, environment, umask = marshal.loads(request.read())
        if child := os.fork():
            client.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256]))
            os._exit(0)
    os.setsid()
    os.umask(umask)
    os.fchdir(descriptors[3])
    for number, descriptor in enumerate(descriptors):
        if number < 3:
            os.dup2(descriptor, number)
        os.close(descriptor)
    signal.alarm(MAX_SECONDS)
    if read_at_start(environment) != read_at_start(os.environb):
        os.execve(program[0], program, environment)
    os.environb.clear()
    os.environb.update(environment)
    sys.orig_argv, sys.argv = program, program[program.index("-m") + 1 :]
    run_module(sys.argv[0])


def run_module(name):
    """Run it as `python -m` does, but leave without the slow freeing of every module."""
    status = 1

    @atexit.register  # The first to be registered is the last to be called.
    def leave():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
        raise


def read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}


if __name__ == "__main__":
    preload()
    launch = import_module("lorebus.node_api.launch")
    launch.NODE_PROGRAM = (*sys.argv[2:], *launch.NODE_PROGRAM)
    run(serve(socket.socket(fileno=int(sys.argv[1]))))
