"""Links that depend on more of a row than its protected value: formulas, words in a text, and indicator groups."""
