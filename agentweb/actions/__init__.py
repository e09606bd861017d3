"""Every state change, one function each. Pages, the API, the admin and commands all come here."""
