"""The parts of the page: which tables and figures each one shows, and what their captions say."""
