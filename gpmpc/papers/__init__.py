"""The two publications: their claims, the studies that test them, and their part of the report."""
