"""`gpmpc compare`: which model to trust with a user's log."""
