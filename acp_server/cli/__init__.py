"""The `musepi` command. Each subcommand is a module with a `main(args)`."""
