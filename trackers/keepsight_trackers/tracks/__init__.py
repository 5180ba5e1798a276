"""One target's life and motion, and the rules that keep targets apart."""
