"""A member's side of a team's bus: the invitation, the membership and the outbox."""
