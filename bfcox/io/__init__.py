"""Reading tables, cells and dates from the formats in which users save them."""
