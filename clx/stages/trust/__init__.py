"""The stages that say how good a language is, and make its confidence say the same."""
