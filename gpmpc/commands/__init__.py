"""The subcommands of `gpmpc`. Importing one is quick: it loads what it needs only when it runs."""
