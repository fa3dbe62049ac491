"""python -m prefold_core.workers CHANNEL PARENT: a worker that starts afresh."""

import socket
import sys

from prefold_core.workers.serving import serve

serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
