"""One package for each transformation beside folding, with its analysis beside its rewrite."""
