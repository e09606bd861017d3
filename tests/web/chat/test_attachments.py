import base64
import json
from datetime import timedelta
from uuid import UUID

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from agentweb.actions.attachments import forget_unsent
from agentweb.actions.conversations import send_message
from agentweb.models import Attachment
from tests.support.model import says

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(30)
NOTES = "订单,金额,备注\r\n12345,20.00,台灯在运输途中损坏，客户要求全额退款。\r\n" * 3


@pytest.fixture
def upload(hers, chat):
    def upload(name, data):
        file = SimpleUploadedFile(name, data, "text/html")
        return hers.post(f"/conversations/{chat.id}/attachments", {"file": file})

    return upload


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_text_is_read_however_it_was_saved(upload, hers, encoding):
    added = upload("notes.csv", NOTES.encode(encoding)).json()
    assert hers.get(f"/attachments/{added['id']}").content.decode() == NOTES


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        (PNG, "image/png"),
        (b"%PDF-1.7\n", "application/pdf"),
        (b"<svg><script>alert(1)</script></svg>", "text/plain; charset=utf-8"),
    ],
)
def test_a_file_is_private_typed_by_its_content_and_never_active(
    upload, hers, strangers, data, media_type
):
    address = f"/attachments/{upload('page.html', data).json()['id']}"
    served = hers.get(address)
    assert (served["Content-Type"], served.content) == (media_type, data)
    assert served["Content-Disposition"].startswith("attachment")
    assert "sandbox" in served["Content-Security-Policy"]
    assert strangers.get(address).status_code == 404


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [
        (b"x" * 1001, 413, "at most 1,000 bytes"),
        (NOTES.encode("gb18030"), 422, "save it as UTF-8"),
        (b"", 422, "is empty"),
        (b"PK\3\4\x14\0\0\0" + bytes(range(256)), 422, "is not an image"),
    ],
)
def test_a_file_that_cannot_be_used_is_declined_by_name(configure, upload, data, status, cause):
    configure(attachment_bytes=1000)
    response = upload("report.docx", data)
    assert response.status_code == status
    assert response.text.startswith("report.docx") and cause in response.text


def test_files_reach_the_model(protocol, model, upload, hers, chat, open_socket):
    files = [upload("a.png", PNG), upload("b.txt", b"Parcel number 77")]
    model.script(says("Seen."))
    socket = open_socket(hers, f"conversations/{chat.id}").ready()
    socket.send("", attachments=[file.json()["id"] for file in files])
    socket.until_shown("Seen.")
    sent = json.dumps(model.requests[-1].body)
    assert base64.b64encode(PNG).decode() in sent and "Parcel number 77" in sent


@pytest.mark.parametrize("sent", [False, True])
def test_the_limit_on_files_holds_over_all_her_conversations(upload, hers, agent, configure, sent):
    configure(messages_per_minute=1)
    upload("first.png", PNG)
    Attachment.objects.update(sent=sent)

    file = SimpleUploadedFile("second.png", PNG)
    refused = hers.post(f"/conversations/{agent.chat().id}/attachments", {"file": file})

    assert refused.status_code == 429 and "too many files" in refused.text


def test_only_a_file_that_was_never_sent_is_deleted_after_a_week(upload, hers, model, agent, chat):
    sent, abandoned = (upload(name, PNG).json()["id"] for name in ("sent.png", "abandoned.png"))
    model.script(says("A picture."))
    send_message(UUID(chat.id), "Look", attachment_ids=[sent], actor=agent.user)
    chat.settled()
    Attachment.objects.update(created_at=timezone.now() - timedelta(days=7))
    drafted = upload("drafted.png", PNG).json()["id"]

    forget_unsent()

    statuses = [hers.get(f"/attachments/{each}").status_code for each in (sent, abandoned, drafted)]
    assert statuses == [200, 404, 200]
