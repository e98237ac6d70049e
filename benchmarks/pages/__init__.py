"""From the data files to the tables and charts in the docs, with the published values that stand beside them."""
