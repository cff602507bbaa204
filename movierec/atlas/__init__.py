"""The atlas: partners and recommendations as one page that needs no Python."""
