"""What a change does to the memories that held at its base."""
