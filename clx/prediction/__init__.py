"""What the commands and the server both do with a saved model: label texts and files, and explain a label."""
