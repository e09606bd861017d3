import asyncio
import os
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from agentweb.conf import conf
from agentweb.llm.check import CheckFailed, check_model
from agentweb.llm.connect import choose_model, open_model
from agentweb.llm.transcript import Model


class Command(BaseCommand):
    help = "Make one real round trip, with parallel tool calls, to the configured model."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            name = choose_model(conf.model, os.environ)
            model = open_model(name, options=conf.model_options, stall_seconds=conf.stall_seconds)
            self.stdout.write(f"Checking {name}")
            asyncio.run(self._check(model))
        except (ValueError, CheckFailed) as error:
            raise CommandError(str(error)) from error
        self.stdout.write(self.style.SUCCESS(f"{name} works."))

    async def _check(self, model: Model) -> None:
        try:
            await check_model(model, self.stdout.write)
        finally:
            await model.close()
