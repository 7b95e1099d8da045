"""The one background process of a home: it runs nats-server and hosts the projector."""

import os

# Read when numpy is imported. More threads only spin on products as small as a search's.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
