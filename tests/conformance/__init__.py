"""The contract, tested once and run under every SDK that has a driver in `drivers/`."""
