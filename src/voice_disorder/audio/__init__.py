"""From a recording to checked clips. Nothing here needs torch."""
