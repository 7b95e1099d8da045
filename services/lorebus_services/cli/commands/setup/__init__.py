"""`lorebus init`: the command, what it offers to learn, and its report."""
