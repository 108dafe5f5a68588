"""One module a protocol. They frame bytes and leave every decision to the service."""
