from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agentweb", "0003_operations"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchBlock",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
                ("erased", models.PositiveIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TallyMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_entry", models.BigIntegerField(default=0)),
                ("last_step_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SearchTerm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("term", models.CharField(max_length=310)),
                ("block", models.BigIntegerField(db_index=True)),
                ("first", models.PositiveSmallIntegerField()),
                ("bits", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["term", "block"], name="blocks_by_term")],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=320)),
                ("period", models.CharField(max_length=10)),
                ("name", models.CharField(max_length=300)),
                ("counts", models.JSONField()),
            ],
            options={
                "verbose_name": "usage",
                "verbose_name_plural": "usage",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("subject", "period", "name"), name="one_tally_each"
                    )
                ],
            },
        ),
        # Finds erased entries without a scan. A new entry never has an empty payload.
        migrations.RunSQL(
            "CREATE INDEX audit_erased ON agentweb_auditentry (number) WHERE payload = ''",
            "DROP INDEX audit_erased",
        ),
    ]
