"""`recursive=True`: converts the user's callees as converted code calls them."""
