"""Array names, random streams, compiled loops, row hashes and confidence intervals."""
