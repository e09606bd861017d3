"""What each model call was offered and chose, and correcting that choice."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.actions.catalogue import correct_choice
from agentweb.actions.errors import Declined
from agentweb.admin.fields import suggestions
from agentweb.admin.pages import Filters, PersonField, Recorded, page_of
from agentweb.admin.transcripts import may_read_transcripts
from agentweb.models import Message, Step
from agentweb.policy.catalogue import current_catalogue

STEPS_A_PAGE = 30


class StepFilters(Filters):
    person = PersonField(label=_("Person"))
    show = forms.ChoiceField(
        label=_("Show"),
        choices=[
            ("", _("All steps")),
            ("chose", _("Chose a tool")),
            ("missed", _("Chose a tool that was not offered")),
            ("corrected", _("Marked wrong")),
            ("failed", _("Failed")),
        ],
    )

    def steps(self) -> Any:
        steps = Step.objects.select_related("user").order_by("-created_at")
        if person := self.cleaned_data["person"]:
            steps = steps.filter(user=person)
        return {
            "": steps,
            "chose": steps.exclude(chosen=[]),
            "missed": steps.exclude(missed=[]),
            "corrected": steps.filter(pk__in=Step.objects.filter(right_tool__gt="")),
            "failed": steps.exclude(failure=""),
        }[self.cleaned_data["show"]]


class CorrectionForm(forms.Form):
    right_tool = forms.CharField(
        label=_("The right tool"),
        required=False,
        widget=forms.TextInput({"list": "agentweb-tools", "autocomplete": "off"}),
        help_text=_("Routing then offers it for similar messages. Empty takes the mark back."),
    )


class StepAdmin(Recorded):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require_view(request)
        filters = StepFilters(request)
        page = page_of(request, filters.steps() if filters.is_valid() else [], STEPS_A_PAGE)
        asked = _questions(request, page.rows)
        rows = [(step, asked.get(step.turn)) for step in page.rows]
        context = {"filters": filters, "page": page, "may_read": may_read_transcripts(request)}
        return self.page(request, "steps", _("Steps"), rows=rows, **context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **more: Any) -> Any:
        step = self.find(request, object_id)
        form = CorrectionForm(initial={"right_tool": step.right_tool}, label_suffix="")
        if request.method == "POST":
            self.require_change(request)
            form = CorrectionForm(request.POST, label_suffix="")
        if form.is_valid():
            try:
                correct_choice(step, form.cleaned_data["right_tool"], actor=request.user)
            except Declined as error:
                form.add_error("right_tool", str(error))
            else:
                messages.success(request, gettext("The review is saved."))
                return redirect(self.url("step_changelist"))
        return self.page(
            request,
            "step",
            _("Step"),
            step=step,
            question=_questions(request, [step]).get(step.turn),
            form=form if self.has_change_permission(request) else None,
            tools=suggestions("agentweb-tools", current_catalogue().listings),
        )


def _questions(request: HttpRequest, steps: list[Step]) -> dict[Any, Message]:
    """The messages that began these steps' turns, for those who may read them."""
    if not may_read_transcripts(request):
        return {}
    return Message.objects.only("text", "conversation").in_bulk({step.turn for step in steps})
