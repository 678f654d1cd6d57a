"""One plain function per stage, and the plan of jobs that calls them."""
