"""The embedding model and the judge: which ones, getting them, and running them."""
