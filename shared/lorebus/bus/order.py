"""The order in which a log's events count: the stream's, with restored events back in place.

Each message has an `order_ns`, which is about when the server got it and grows with its position.
A restored event lands at the stream's end, and its header gives the `order_ns` that it had.
"""

import msgspec

from lorebus.bus.codec import Message


class Order(msgspec.Struct):
    """Give it a stream's messages in turn."""

    position: int = 0
    last_ns: int = 0

    def of(self, message: Message) -> int:
        if message.order_ns:
            order_ns = min(message.order_ns, message.recorded_ns)
        else:
            # If the server's clock steps back, this leaves room for the messages that are missing.
            order_ns = max(message.recorded_ns, self.last_ns + message.position - self.position)
        self.position, self.last_ns = message.position, max(self.last_ns, order_ns)
        return order_ns
