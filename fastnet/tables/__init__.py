"""How a table's cells are spelt, and how they are read as numbers, dates or text."""
