"""The drift benchmark: the citation verifier, judged on real code evolution."""
