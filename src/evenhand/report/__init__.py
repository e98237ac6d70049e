"""A result's summary as text, HTML, Markdown and JUnit XML."""
