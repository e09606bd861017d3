import shutil
import sqlite3
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from agentweb.conf import conf


class Command(BaseCommand):
    help = "Copy a SQLite site, even while it runs, into a new directory that can replace its own."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path)

    def handle(self, *, directory: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(
                "On PostgreSQL, run: pg_dump --format=custom --file=FILE DATABASE_URL"
            )
        database = Path(connection.settings_dict["NAME"])
        if not database.is_file():
            raise CommandError(f"There is no database at {database}. Check AGENTWEB_DATA_DIR.")
        if directory.exists():
            raise CommandError(f"{directory} exists. Name a new directory.")
        secret = conf.data_dir / "secret_key"
        has_secret = secret.exists() and secret.read_text().strip() == settings.SECRET_KEY
        try:
            directory.mkdir(mode=0o700, parents=True)
            if has_secret:
                shutil.copy(secret, directory)
            # Named last, so that a backup that broke off cannot pass for a whole one.
            partial = directory / "incomplete"
            connection.ensure_connection()
            with closing(sqlite3.connect(partial)) as copy:
                connection.connection.backup(copy)
            partial.rename(directory / "db.sqlite3")
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"The backup to {directory} failed: {error}") from None
        self.stdout.write(f"Backed up to {directory}")
        if not has_secret:
            self.stdout.write("It does not hold AGENTWEB_SECRET_KEY, which a restore needs too.")
