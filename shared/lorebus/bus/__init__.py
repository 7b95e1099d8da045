"""The log on NATS JetStream: subjects, streams, publishing and reading."""
