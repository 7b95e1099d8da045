"""Citations and the checkout that they are checked against."""
