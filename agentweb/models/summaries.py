"""What the admin reads in place of whole tables. All of it can be rebuilt from those tables."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class SearchBlock(models.Model):
    """A run of consecutive audit entries whose terms are indexed."""

    SIZE = 1024

    number = models.BigIntegerField(primary_key=True)  # An entry's number, divided by SIZE.
    earliest = models.DateTimeField()
    latest = models.DateTimeField()
    # How many of its entries had been erased when it was indexed.
    erased = models.PositiveIntegerField()

    class Meta:
        default_permissions = ()


class SearchTerm(models.Model):
    """Which entries of a block have a term: a bitmap that begins at the first of them."""

    term = models.CharField(max_length=310)
    block = models.BigIntegerField(db_index=True)
    first = models.PositiveSmallIntegerField()
    bits = models.BinaryField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["term", "block"], name="blocks_by_term")]


class Tally(models.Model):
    """Running totals of calls and steps. `policy.tallies` says which there are."""

    subject = models.CharField(max_length=320)
    period = models.CharField(max_length=10)  # 2027-01-31, 2027-01, or empty for all time.
    name = models.CharField(max_length=300)
    counts = models.JSONField()

    class Meta:
        verbose_name = verbose_name_plural = _("usage")
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["subject", "period", "name"], name="one_tally_each")
        ]


class TallyMark(models.Model):
    """The one row that says how far the tallies reach."""

    last_entry = models.BigIntegerField(default=0)
    last_step_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
