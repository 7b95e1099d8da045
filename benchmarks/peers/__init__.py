"""lorebus beside other memory servers: speed, memory and quality, in one run."""
