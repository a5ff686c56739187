"""How to drive each back end. An oracle edits nothing."""
