"""Whether a log, and the models fitted to it, can support control. Logs here have one device."""
