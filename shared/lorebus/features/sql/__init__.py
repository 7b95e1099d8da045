"""SQL over snapshots of the views: what a query is given, what it gives back, and its process."""
