"""Tables: CSV, TSV, JSON, Parquet, Excel and data frames."""
