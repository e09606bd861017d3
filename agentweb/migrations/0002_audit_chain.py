"""Starts the audit chain and has the database guard it."""

from django.db import migrations

from agentweb.models.guards import install_guards, remove_guards


def start(apps, schema_editor):
    apps.get_model("agentweb", "AuditHead").objects.get_or_create(pk=1)
    install_guards(schema_editor.connection)


def undo(apps, schema_editor):
    remove_guards(schema_editor.connection)


class Migration(migrations.Migration):
    dependencies = [("agentweb", "0001_initial")]
    operations = [migrations.RunPython(start, undo)]
