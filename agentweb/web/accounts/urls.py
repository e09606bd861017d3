from django.contrib.auth.views import LogoutView
from django.urls import path

from agentweb.web.accounts import views

urlpatterns = [
    path("sign-in", views.SignIn.as_view(), name="sign_in"),
    path("sign-out", LogoutView.as_view(next_page="agentweb:sign_in"), name="sign_out"),
    path("account/password", views.PasswordChange.as_view(), name="password_change"),
    path("account/tokens", views.tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke", views.revoke_token, name="revoke_token"),
]
