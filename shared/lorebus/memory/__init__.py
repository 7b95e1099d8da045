"""The core operations on memories: remember, recall, revise and resolve."""
