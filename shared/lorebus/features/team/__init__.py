"""Join and leave a team's bus."""
