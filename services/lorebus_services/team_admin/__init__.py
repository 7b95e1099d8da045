"""The operator's side of a team's bus: its servers' files, who may do what, and running it."""
