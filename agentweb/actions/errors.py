"""Why an action changed nothing. The text names the cause, and is for the person who asked."""


class Declined(Exception):
    status = 400


class NotAllowed(Declined):
    status = 403


class NotFound(Declined):
    status = 404


class Conflict(Declined):
    """Someone else was first: the request is decided, or has a newer revision."""

    status = 409


class TooLarge(Declined):
    status = 413


class Invalid(Declined):
    status = 422


class TooFast(Declined):
    status = 429
