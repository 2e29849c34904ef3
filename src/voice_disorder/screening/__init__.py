"""One session's answer, and its wording, row and report."""
