"""How to make each kind of program smaller. A strategy runs nothing itself."""
