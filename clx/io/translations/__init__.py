"""Reading the files that translators and apps keep their translations in."""
