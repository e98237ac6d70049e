"""The user's file or frame, as a DataFrame."""
