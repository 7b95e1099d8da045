"""`client.py SOCKET PROGRAM...`: have the server run the program, and end with its status."""

import _socket  # Importing `socket` would take longer than all the rest.
import marshal
import os
import struct
import sys

_, path, *program = sys.argv
os.umask(umask := os.umask(0))
descriptors = struct.pack("4i", 0, 1, 2, os.open(".", os.O_RDONLY))
server = _socket.socket(_socket.AF_UNIX)
server.connect(path)
server.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
server.sendall(marshal.dumps((program, dict(os.environb), umask)))
server.shutdown(_socket.SHUT_WR)
os._exit(server.recv(1)[0])
