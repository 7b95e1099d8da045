"""One memory for all of a team's coding agents, checked against the code before every use."""
