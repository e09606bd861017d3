from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from agentweb.project.moving import copy_from_sqlite


class Command(BaseCommand):
    help = "Copy a stopped site's SQLite file into the new PostgreSQL database at DATABASE_URL."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="db.sqlite3, in the data directory")

    def handle(self, *, file: Path, **options: Any) -> None:
        self.stdout.write(f"Copied {copy_from_sqlite(file):,} rows. {file} is unchanged.")
