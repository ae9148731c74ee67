"""Where the games are published. Kept apart so that `--help` can show it without heavy imports."""

OFFICIAL_URL = "https://florian-strub.com"
