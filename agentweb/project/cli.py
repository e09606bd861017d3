"""`agentweb COMMAND`, and `manage.py COMMAND` in a checkout."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from agentweb.toolkit.definition import DeclarationError


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentweb.project.settings")
    try:
        django.setup()
        execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, DeclarationError) as error:
        sys.exit(str(error))
