"""Work on a whole log: back it up, restore, undo, scrub, move and watch it."""
