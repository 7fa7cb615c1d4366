"""The engine that runs rules over text. It knows no rule by name."""
