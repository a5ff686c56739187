"""What several back ends share, and the oracles that suit any command."""
