"""Signing in with a password, changing it, and API tokens."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from agentweb.actions import accounts
from agentweb.models import ApiToken, User
from agentweb.policy.access import access_of
from agentweb.web.accounts.throttle import remember_browser


def first_page_of(user: User) -> str:
    scopes = access_of(user.pk).scopes
    only_approves = scopes["approve"] and not scopes["use"]
    return reverse("agentweb:approvals" if only_approves else "agentweb:home")


class SignIn(auth.LoginView):
    template_name = "agentweb/accounts/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(oidc=getattr(settings, "AGENTWEB_OIDC", None), **context)

    def get_default_redirect_url(self) -> str:
        return first_page_of(self.request.user)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        remember_browser(response, form.get_user().get_username())
        return response


class PasswordChange(auth.PasswordChangeView):
    template_name = "agentweb/accounts/password_change.html"

    def get_success_url(self) -> str:
        return reverse("agentweb:password_change", query={"changed": 1})


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, help_text=_("What will use it."))
    days = forms.IntegerField(
        label=_("Expires after (days)"),
        required=False,
        min_value=1,
        max_value=3650,
        help_text=_("Leave it empty for a token that lasts until you revoke it."),
    )


@login_required
@never_cache
def tokens(request: HttpRequest) -> HttpResponse:
    user: User = request.user
    form, token = TokenForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        name, days = form.cleaned_data["name"], form.cleaned_data["days"]
        expires_at = timezone.now() + timedelta(days=days) if days else None
        # Shown in this answer, not after a redirect: the session would have to store it.
        token = accounts.create_token(user, name=name, expires_at=expires_at, actor=user)
        form = TokenForm()
    context = {
        "form": form,
        "new_token": token,
        "tokens": ApiToken.objects.filter(user=user).order_by("-created_at"),
        "now": timezone.now(),
    }
    status = 422 if form.errors else 200
    return render(request, "agentweb/accounts/tokens.html", context, status=status)


@login_required
@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, pk=token_id, user=request.user)
    accounts.revoke_token(token, actor=request.user)
    return redirect("agentweb:tokens")
