"""The service: a store of events and queries, the HTTP routes over it, and a page to try them."""
