"""A file's cells can be read as pandas reads them, or tidied. This finds out which of the two the model expects."""
