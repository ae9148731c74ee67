"""The machine: devices, hosts, tuning for each backend, checkpoints and files."""
