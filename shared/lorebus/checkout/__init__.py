"""Git, citations, their anchors, and the verdict on a memory in one checkout."""
