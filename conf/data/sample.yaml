# The user's files if any are named, and otherwise the bundled support tickets.
defaults:
  - files

sample: true
