"""Read-only looks at the file system, which analysis needs and `decide` never takes."""
