"""Web pages for people: browse, review, follow and query a repository's memory."""
