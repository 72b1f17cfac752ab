"""Writing rows back with added columns, in each format, and orders for translators."""
