"""The one background process of a home: it runs nats-server and hosts the projector."""
