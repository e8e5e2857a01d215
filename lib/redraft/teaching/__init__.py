"""What the lessons show and check, and the commands that run, copy and publish them."""
