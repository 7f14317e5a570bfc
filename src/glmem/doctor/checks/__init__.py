"""What files alone show about each layer."""
