"""`glmem demo`: temporary stores, and a simulated agent that writes to them."""
