"""Rows as users have them: files, the schema, twins and links, constraints and realism."""
