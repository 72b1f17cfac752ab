"""Excel workbooks: reading a sheet, writing a new one, and copying one with more columns."""
