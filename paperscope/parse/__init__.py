"""PDFs in, elements with pages and labels out."""
