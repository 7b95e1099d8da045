"""From publish to subscriber: lorebus against bare nats-py."""
