"""What to watch next: rules that use the order and the time of ratings."""
