"""The process that runs one job on snapshots. It never opens a live view."""
