"""Read coding agents' transcripts, in memory that grows with neither the file nor its lines."""
