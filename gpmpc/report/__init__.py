"""The HTML report, its figures and tables, and the leaderboard in the terminal."""
