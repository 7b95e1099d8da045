"""The event log on NATS JetStream: subjects, reading, publishing, membership and the outbox."""
