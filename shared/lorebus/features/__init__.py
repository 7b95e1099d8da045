"""What is built on the core operations. No feature imports another."""
