"""Mail as documents. Well-formed messages are written by the standard library, and odd ones are spelt out."""

import base64
import csv
import gzip
import json
import tracemalloc
from email.message import EmailMessage

import pytest
from common import labelled, settings, zipped

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.labelled import read_unlabelled
from clx.messages.structure import split_blocks

TEXT = ColumnNames([["text"]], [], [])
ENVELOPE = b"From ann@example.com Mon May  4 09:30:00 2026\n"
FORWARD = "--- Forwarded message ---\nFrom: Ann <a@x.de>\nDate: 4 May 2026\nSubject: x\nTo: <b@x.de>\n\n"
MAILDIR_NAME = "1777879800.M1P2.mail.example.de"


def email(body="Grüße aus Köln", subject="Rechnung", headers=None, **options):
    message = EmailMessage()
    for name, value in {"From": "Jörg <j@example.com>", "Subject": subject, **(headers or {})}.items():
        message[name] = value
    message.set_content(body, **options)
    return message


def mbox(*messages):
    return b"".join(ENVELOPE + bytes(message) + b"\n" for message in messages)


def rows(path, columns=TEXT, encoding="utf-8", note=lambda _: None):
    return [row for block in read_documents(path, columns, encoding, note) for row in block.rows.as_objects()]


@pytest.fixture
def text(write):
    def read(message, **options):
        [row] = rows(write("a.eml", bytes(message)), **options)
        return row["text"]

    return read


def test_the_columns(write):
    headers = {"To": "a@example.com, b@example.com", "Date": "Mon, 4 May 2026 09:30:00 +0200", "Message-ID": "<1@x>"}
    subject = "Überweisung für März " * 5 + "fehlt"
    path = write("a.eml", bytes(email(subject=subject, headers=headers)))
    assert rows(path) == [
        {
            "file": str(path),
            "message_id": "<1@x>",
            "date": "2026-05-04 09:30:00+02:00",
            "from": "Jörg <j@example.com>",
            "to": "a@example.com, b@example.com",
            "subject": subject,
            "body": "Grüße aus Köln",
            "text": f"{subject}\n\nGrüße aus Köln",
        }
    ]


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(
    ("charset", "body"),
    [("utf-8", "Grüße\nKöln"), ("latin-1", "Grüße"), ("koi8-r", "Счёт"), ("gb2312", "谢谢"), ("iso-2022-jp", "請求書")],
)
def test_encodings_and_charsets(text, cte, charset, body):
    assert text(email(body, cte=cte, charset=charset)) == f"Rechnung\n\n{body}"


@pytest.mark.parametrize(
    ("charset", "data", "body", "noted"),
    [
        ("iso-8859-1", "Grüße".encode(), "Grüße", False),
        ("iso-8859-1", "5 €".encode("cp1252"), "5 €", False),
        ("ks_c_5601-1987", "청구서".encode("cp949"), "청구서", False),
        ("x-unknown", "Grüße".encode(), "Grüße", False),
        ("zip", "Grüße".encode("cp1252"), "Grüße", True),
        ("us-ascii", "Grüße".encode("cp1252"), "Grüße", True),
        ("utf-8", "Grüße".encode("cp1252"), "Grüße", True),
        ("utf-8", "Счёт".encode()[:-1], "Счё\ufffd", True),
    ],
)
def test_wrong_charsets(text, charset, data, body, noted):
    notes = []
    head = b"Subject: =?%b?B?%b?=\n" % (charset.encode(), base64.b64encode(data))
    head += b"Content-Type: text/plain; charset=%b\n\n" % charset.encode()
    assert text(head + data, note=notes.append) == f"{body}\n\n{body}"
    assert ["wrong or unknown charset" in note for note in notes] == [True] * noted


# ① and 髙 are in JIS rows 13 and 92, which only the vendors' supersets assign.
EUC_JP = b"\xad\xa1\xfc\xe2\xb6\xb6\x8e\xb6"
ISO_2022_JP = b"\x1b$B-!\x1b(B\x1b$B|b66\x1b(I6\x1b(B"


@pytest.mark.parametrize(
    ("charset", "data", "expected"),
    [
        *((name, EUC_JP, "①髙橋ｶ") for name in ("EUC-JP", "eucjp", "x-euc-jp", "cp51932")),
        *((name, ISO_2022_JP, "①髙橋ｶ") for name in ("ISO-2022-JP", "iso2022jp", "cp50221", "us-ascii", "utf-8")),
        *((name, "𠮷野 ß".encode("gb18030"), "𠮷野 ß") for name in ("gb2312", "GBK", "cp936", "euc-cn", "gb18030")),
        ("gb2312", b"5\x80", "5€"),
        ("big5", b"5\xa3\xe1" + "恒嘅".encode("big5hkscs"), "5€恒嘅"),
        ("shift_jis", "①髙橋".encode("cp932"), "①髙橋"),
        ("euckr", "똠방".encode("cp949"), "똠방"),
        ("latin-1", "„5 €“".encode("cp1252"), "„5 €“"),
        ("tis620", "ก…".encode("cp874"), "ก…"),
        ("iso-2022-jp-2", "請求 한".encode("iso2022_jp_2"), "請求 한"),
        *((name, "청구서".encode("iso2022_kr"), "청구서") for name in ("iso-2022-kr", "us-ascii")),
        ("hz-gb-2312", "谢谢".encode("hz"), "谢谢"),
        ("us-ascii", b"\x1b(B\x1b[0mlog", "\x1b(B\x1b[0mlog"),
    ],
)
def test_charset_is_decoded_as_its_superset(text, charset, data, expected):
    notes = []
    encoded_word = b"=?%b?B?%b?=" % (charset.encode(), base64.b64encode(data))
    headers = b"Subject: %b\n %b\nContent-Type: text/plain; charset=%b\n\n" % (
        encoded_word,
        encoded_word,
        charset.encode(),
    )
    assert text(headers + data, note=notes.append) == f"{expected * 2}\n\n{expected}"
    assert notes == []


@pytest.mark.parametrize(("data", "encoding"), [(ISO_2022_JP, "utf-8"), (EUC_JP, "euc-jp")])
def test_undeclared_charset_is_decoded_as_its_superset(text, data, encoding):
    assert text(b"Subject: %b\n\n%b" % (data, data), encoding=encoding) == "①髙橋ｶ\n\n①髙橋ｶ"


def test_invalid_bytes_in_superset_are_reported(text):
    notes = []
    assert text(b"Content-Type: text/plain; charset=euc-jp\n\n%b\xff" % EUC_JP, note=notes.append) == "①髙橋ｶ\ufffd"
    assert ["wrong or unknown charset" in note for note in notes] == [True]


def test_the_named_encoding_serves_where_none_is_stated(text):
    assert text("Subject: Счёт\n\nГде он?".encode("cp1251"), encoding="windows-1251") == "Счёт\n\nГде он?"


def test_a_charset_that_cannot_be_looked_up(text):
    assert text(b"Content-Type: text/plain; charset*=a\0b''c\nSubject: Caf\xe9\n\nOpen") == "Café\n\nOpen"


def test_a_character_split_between_encoded_words(text):
    assert (
        text(b"Subject: Viele =?utf-8?q?Gr=C3?=\n =?UTF-8?Q?=BC=C3=9Fe?= aus K\xc3\xb6ln\n") == "Viele Grüße aus Köln"
    )


@pytest.mark.parametrize(
    "subject", ["Re: Bill", "AW: Bill", "SV:Bill", "RE : Bill", "[help] Re[2]: Bill", "回复：Bill"]
)
def test_a_replys_subject_is_a_block_of_its_own(text, subject):
    blocks = split_blocks(text(email("Thanks", subject)))
    assert [(block.kind.name, block.text) for block in blocks] == [("MESSAGE", "Thanks"), ("SUBJECT", subject)]
    assert text(email("", subject)) == subject


def test_a_reply_is_known_by_its_header_too(text):
    assert text(email("Thanks\n> Paid", "Bill", {"In-Reply-To": "<1@x>"})) == "Re: Bill\n\nThanks\n> Paid"
    assert text(email("Thanks", "Refund: bill")) == "Refund: bill\n\nThanks"


@pytest.mark.parametrize(
    ("options", "source", "body"),
    [
        ("", "One \ntwo\n From me\n>> a \n>> b \n> c\n-- \nAnn", "One two\nFrom me\n>> a b \n> c\n-- \nAnn"),
        ("; DelSp=Yes", "請求 \n書", "請求書"),
    ],
)
def test_flowed_lines_are_joined(text, options, source, body):
    assert text(f"Content-Type: text/plain; charset=utf-8; format=flowed{options}\n\n{source}".encode()) == body


@pytest.mark.parametrize(
    ("plain", "body"),
    [
        ("My *parcel* is late", "My *parcel* is late"),
        (" ", "My parcel is late"),
        ("Diese Nachricht braucht einen HTML-Betrachter.", "My parcel is late"),
        ("https://example.com/view", "My parcel is late"),
    ],
)
def test_plain_text_is_preferred_unless_it_is_a_stub(text, plain, body):
    message = email(plain)
    message.add_alternative("<style>p {}</style><p>My <b>parcel</b> is late</p>", subtype="html")
    message.add_attachment("Terms and conditions", filename="terms.txt")
    message.add_attachment(b"%PDF", maintype="application", subtype="pdf")
    assert text(message) == f"Rechnung\n\n{body}"


def test_html_alone(text):
    assert text(email("<p>Gr&uuml;&szlig;e</p>", subtype="html")) == "Rechnung\n\nGrüße"


@pytest.mark.parametrize(
    ("subject", "body", "expected"),
    [
        ("Fwd: Question", f"{FORWARD}Refund me.", {"Fwd: Question": "SUBJECT", "Refund me.": "QUOTE"}),
        ("Question", f"FYI\n\n{FORWARD}Refund me.", {"Question\n\nFYI": "MESSAGE", "Refund me.": "QUOTE"}),
        ("Re: Paket fehlt", "Sent from my iPhone", {"Re: Paket fehlt": "SUBJECT"}),
        ("Re: Paket fehlt", "-- \nAnna Meier", {"Re: Paket fehlt": "SUBJECT", "Anna Meier": "SIGNATURE"}),
        ("Re: Paket fehlt", "Bitte prüfen", {"Re: Paket fehlt": "SUBJECT", "Bitte prüfen": "MESSAGE"}),
        ("Re: Paket fehlt", "Support wrote:\n> Wo denn?", {"Re: Paket fehlt": "SUBJECT", "Wo denn?": "QUOTE"}),
        ("Bill", "##- Please type your reply above this line -##\n\nRefund me.", {"Bill\n\nRefund me.": "MESSAGE"}),
    ],
)
def test_a_subject_and_a_body_do_not_hide_each_other(text, subject, body, expected):
    kinds = {block.text: block.kind.name for block in split_blocks(text(email(body, subject)))}
    assert expected.items() <= kinds.items()


@pytest.mark.parametrize(
    "cover", ["FYI, see attached\n-- \nBob", "Sent from my iPhone", "This bill is not mine at all"]
)
def test_an_attached_message_is_read_as_a_forward(text, cover):
    message = email(cover, "Fwd: R")
    message.add_attachment(email())
    *_, last_block = split_blocks(text(message))
    assert text(message).startswith(f"Fwd: R\n\n{cover}")
    assert (last_block.kind.name, last_block.text) == ("QUOTE", "Rechnung\n\nGrüße aus Köln")


def test_an_automatic_reply_is_read_without_the_message_that_it_answers(text):
    message = email("I am away until Monday.", "Automatic reply: Invoice", {"Auto-Submitted": "auto-replied"})
    message.add_attachment(email())
    assert text(message) == "I am away until Monday."
    assert text(email("Refund me.", "Form", {"Auto-Submitted": "auto-generated"})) == "Form\n\nRefund me."


def test_an_attached_message_in_base64(text):
    head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert text(head + base64.encodebytes(bytes(email()))) == "Rechnung\n\nGrüße aus Köln"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.mbox", bytes),
        ("a.MBOX", lambda data: data.replace(b"\n", b"\r\n")),
        ("a.mbox", lambda data: b"\n" + data.rstrip()),
        ("a.mbox", lambda data: data.replace(b"\n\n" + ENVELOPE, b"\nFrom -\n")),
        ("a.mbox", lambda data: data.decode().encode("utf-8-sig")),
        ("a.mbox", lambda data: data.decode().encode("utf-16")),
        ("a.mbox", lambda data: data.replace(b"\n", b"\r")),
        ("a.mbox", lambda data: data.replace(b"Hi", b"Hi\0")),
        ("a.mbox.gz", gzip.compress),
        ("Inbox", bytes),
    ],
)
def test_a_mailbox(write, name, change):
    data = mbox(email("Hi\n\n>From me\n>>From you\n\nFrom 9:00 on\nNote: closed"), email(subject="Two"))
    assert [row["text"] for row in rows(write(name, change(data)))] == [
        "Rechnung\n\nHi\n\nFrom me\n>From you\n\nFrom 9:00 on\nNote: closed",
        "Two\n\nGrüße aus Köln",
    ]


@pytest.mark.parametrize(
    ("header", "deleted_value", "retained_value"),
    [
        ("X-Mozilla-Status", "0009", "8011"),
        ("X-Mozilla-Status", "100B", "unknown"),
        ("X-Mozilla-Status2", "00200000", "10000008"),
        ("X-Evolution", "0000000a-0012; flags=junk", "00000002-0010"),
        ("X-Status", "AD", "DRAFT"),
        ("Status", "ROD", "Delivered"),
        ("X-IMAP", "1777879800 0000000012", "yes"),
    ],
)
def test_deleted_messages_are_skipped_and_counted(write, header, deleted_value, retained_value):
    deleted, retained = email("One", headers={header: deleted_value}), email("Two", headers={header: retained_value})
    notes = []
    path = write("Inbox", mbox(deleted, retained, deleted))
    assert [row["body"] for row in rows(path, note=notes.append)] == ["Two"]
    assert notes == [f"Messages of {path} with a deletion flag (skipped): 2, from lines 1, 21."]
    assert rows(write("Trash", mbox(deleted))) == []


def test_deleted_files_are_skipped_and_counted_once(command, write, sample_folder, tmp_path):
    for index, flags in enumerate([":2,S", ":2,ST", "!2,Ta", ":2,St"]):
        write(f"mail/billing/cur/{index}{MAILDIR_NAME}{flags}", bytes(email(f"Rechnung {index}")))
    write("mail/login/,7", bytes(email("Passwort 7")))
    write("mail/login/8", bytes(email("Passwort 8")))
    expected = ["Rechnung 0", "Rechnung 3", "Passwort 8"]
    documents = labelled(str(tmp_path / "mail"), text="body")
    assert documents.texts == expected
    assert ["flagged as deleted: 3," in note for note in documents.notes] == [True]
    result = command("predict", sample_folder, "mail")
    assert [json.loads(line)["body"] for line in result.out.splitlines()] == expected
    assert "flagged as deleted: 3," in result.err
    assert "flagged as deleted: 2," in command("inspect", "mail/billing").out


def test_odd_messages_keep_their_rows_and_are_noted(write):
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1000, 2500))
    odd = [
        b'From: "\nTo: <@\nDate: soon\nSubject: =?utf-8?B?a?=\nContent-Type: text/plain; name*\n\nOne',
        b"Content-Type: multipart/mixed; boundary=lost\n\nTwo",
        b"Subject: Three\nContent-Type: image/png\n\nPNG",
        b"Subject: Four\n" + nested,
        email("Five"),
    ]
    notes, path = [], write("a.mbox", mbox(*odd))
    found = rows(path, note=notes.append)
    assert [row["text"] for row in found] == ["=?utf-8?B?a?=\n\nOne", "Two", "Three", "Four", "Rechnung\n\nFive"]
    assert found[0]["date"] == "soon"
    assert notes == [
        f"Messages of {path} with a damaged structure, read as far as it goes: 1, from line 9.",
        f"Messages of {path} with no text in the body: 1, from line 13.",
        f"Messages of {path} with a body that cannot be read: 1, from line 18.",
    ]


def test_a_mailbox_is_streamed(write):
    message = email()
    message.add_attachment(bytes(100_000), maintype="application", subtype="pdf")
    path = write("a.mbox", mbox(message) * 60)
    tracemalloc.start()
    count, peak = len(rows(path)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.msg", b"\xd0\xcf\x11\xe0", r"a\.msg is in Outlook's own format.*\.eml"),
        ("a.mbox", b"text,label\n", r"a\.mbox, line 1: not an mbox"),
        ("a.eml", bytes(email()), "no 'label' column.*data.label=.*header.*subfolder for each class"),
    ],
)
def test_refusals(write, name, content, message):
    with pytest.raises(ClxError, match=message):
        labelled(str(write(name, content)))


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_for_each_class(write, tmp_path, packed):
    files = {
        "mail/billing/1.eml": bytes(email("One")),
        "mail/billing/2.txt": b"From: me\nTwo",
        "mail/login/all.mbox": mbox(email("Three"), email("Four")),
        f"mail/shipping/cur/{MAILDIR_NAME}": bytes(email("Five")),
        "mail/shipping/dovecot.index": b"\0",
    }
    paths = [write("mail.zip", zipped(files))] if packed else [write(*file) for file in files.items()]
    found = labelled(str(paths[0] if packed else tmp_path / "mail"))
    assert [text.split()[-1] for text in found.texts] == ["One", "Two", "Three", "Four", "Five"]
    assert found.texts[0] == "Rechnung\n\nOne"
    assert found.labels == [["billing"], ["billing"], ["login"], ["login"], ["shipping"]]


def test_labels_from_a_header_overrule_folders(write, tmp_path):
    write("mail/2025/1.eml", bytes(email("One", headers={"X-Tags": "Rückgabe,billing"})))
    write("mail/2026/2.eml", bytes(email("Two")))
    found = labelled(str(tmp_path / "mail"), labels="x-tags", blank_labels="skip", text="body")
    assert (found.texts, found.labels) == (["One"], [["Rückgabe", "billing"]])


def test_unlabelled_mail_is_read_at_any_depth(write, tmp_path):
    write("mail/1.eml", bytes(email("One", "")))
    write("mail/old/2.eml", bytes(email("Two", "")))
    assert read_unlabelled(str(tmp_path / "mail"), "data.unlabelled", settings()).texts == ["One", "Two"]


def test_a_model_of_other_columns_reads_the_text(write):
    [block] = read_documents(write("a.eml", bytes(email())), ColumnNames([["description"], ["text"]], [], []), "utf-8")
    assert block.texts == ["Rechnung\n\nGrüße aus Köln"]


def test_the_commands(command, write, sample_folder, tmp_path):
    billing, shipping = "Die Rechnung wurde doppelt abgebucht", "Mein Paket ist nicht angekommen"
    write("mail/a.mbox", mbox(email(billing, headers={"X-Class": "billing"})))
    write(f"mail/new/{MAILDIR_NAME}", bytes(email(shipping, "Paket", {"X-Class": "shipping"})))
    write("mail/b.msg", b"\xd0\xcf\x11\xe0")
    assert "b.msg, which is in Outlook's" in command("predict", sample_folder, "mail", "-o", "sorted.csv").err
    with (tmp_path / "sorted.csv").open(encoding="utf-8-sig", newline="") as file:
        found = [(row["subject"], row["predicted"], row["language"]) for row in csv.DictReader(file)]
    assert found == [("Rechnung", "billing", "de"), ("Paket", "shipping", "de")]
    assert command("suggest", sample_folder, "mail").out.count('"subject"') == 2
    assert "100" in command("evaluate", f"model={sample_folder}", "data.test=mail", "data.label=X-Class").out
    assert "mail: 2 files of mail; 2 unlabelled documents" in command("inspect", "mail").out
    assert "billing (1), shipping (1)" in command("inspect", "mail", "--label", "X-Class").out
    assert "has a 'X-Typo' header" in command("inspect", "mail/a.mbox", "--label", "X-Typo").out
